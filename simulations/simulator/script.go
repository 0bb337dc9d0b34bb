package simulator

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// echo begins a line of the trace that repeats one of the script.
const echo = "> "

// A verb is the first word of a line in a script.
type verb struct {
	name string
	// weight is how often a seed says it, beside the others. With 0, only scripts do.
	weight int
	// invent returns arguments for a seed to use. Nil means none.
	invent func() string
	// fault says that a seed may do without it.
	fault bool
	do    func(*arguments)
}

// arguments are the rest of a line.
type arguments struct {
	world *world
	words []string
}

func (a *arguments) word() string {
	if len(a.words) == 0 {
		a.world.violate("script: an argument is missing")
		return ""
	}
	word := a.words[0]
	a.words = a.words[1:]
	return word
}

func (a *arguments) oneOf(choices ...string) string {
	word := a.word()
	if !slices.Contains(choices, word) {
		a.world.violate("script: %q is not one of %q", word, choices)
		return choices[0]
	}
	return word
}

// has takes an optional word.
func (a *arguments) has(word string) bool {
	return len(a.words) > 0 && a.words[0] == word && a.word() == word
}

func parse[T any](a *arguments, parser func(string) (T, error)) T {
	value, err := parser(a.word())
	if err != nil {
		a.world.violate("script: %v", err)
	}
	return value
}

func (a *arguments) number() int             { return parse(a, strconv.Atoi) }
func (a *arguments) duration() time.Duration { return parse(a, time.ParseDuration) }

// pattern takes the rest of the line, which matches the start of a line of the trace. A * stands for any text.
func (a *arguments) pattern() *regexp.Regexp {
	text := regexp.QuoteMeta(strings.Join(a.words, " "))
	a.words = nil
	return regexp.MustCompile("^" + strings.ReplaceAll(text, `\*`, ".*"))
}

func (w *world) verbs() []verb {
	all := []verb{
		{name: "wait", do: func(a *arguments) { w.pass(a.duration()) }},
		{name: "settle", do: func(*arguments) { w.settle() }},
		{name: "heal", do: func(*arguments) { w.heal() }},
		{name: "await", do: func(a *arguments) { w.awaitLine(a.pattern()) }},
		{name: "expect", do: func(a *arguments) { w.expectLines(a.number(), a.pattern()) }},
	}
	for _, f := range w.features {
		all = append(all, f.verbs...)
	}
	return all
}

// awaitLine returns straight after the step that adds a matching line to the trace.
func (w *world) awaitLine(pattern *regexp.Regexp) {
	next := len(w.report.Trace)
	if !w.runUntil(time.Hour, func() bool {
		fresh := w.report.Trace[next:]
		next += len(fresh)
		return slices.ContainsFunc(fresh, func(l Line) bool { return pattern.MatchString(l.Text) })
	}) {
		w.violate("script: an hour has passed without %q", pattern)
	}
}

func (w *world) expectLines(want int, pattern *regexp.Regexp) {
	got := 0
	for _, line := range w.report.Trace {
		if !strings.HasPrefix(line.Text, echo) && pattern.MatchString(line.Text) {
			got++
		}
	}
	if got != want {
		w.violate("script: the trace has %d of %q, not %d", got, pattern, want)
	}
}

func (w *world) play(script string) {
	verbs := w.verbs()
	for line := range strings.Lines(script) {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") || w.failed() {
			continue
		}
		w.note(echo+"%s", strings.Join(words, " "))
		rest := &arguments{w, words[1:]}
		if i := slices.IndexFunc(verbs, func(v verb) bool { return v.name == words[0] }); i < 0 {
			w.violate("script: there is no verb %q", words[0])
		} else if verbs[i].do(rest); len(rest.words) > 0 {
			w.violate("script: %s does not take %q", words[0], rest.words)
		}
	}
}

// exploreFor is how long a seed goes on with work and faults.
const exploreFor = 30 * time.Minute

// explore makes up a script as it goes. Each seed leaves out half of the faults, because all together would let little
// work get far enough to go wrong.
func (w *world) explore() {
	var chosen []verb
	for _, v := range w.verbs() {
		if !v.fault || w.percent(50) {
			chosen = append(chosen, slices.Repeat([]verb{v}, v.weight)...)
		}
	}
	for w.elapsed < exploreFor && !w.failed() {
		v := pick(w, chosen...)
		line := v.name
		if v.invent != nil {
			line += " " + v.invent()
		}
		w.play(line)
		// Most lines come while the work of those before is under way.
		pause := pick(w, 5*time.Millisecond, 50*time.Millisecond, 200*time.Millisecond, time.Second, 5*time.Second, 2*time.Minute)
		w.pass(w.upTo(pause))
	}
}

// someTime returns a duration for a script, from a millisecond up to a limit.
func (w *world) someTime(limit time.Duration) string {
	return (time.Millisecond + w.upTo(limit).Truncate(time.Millisecond)).String()
}
