package storage_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/search"
	"github.com/holdfast/holdfast/storage/tree"
)

// A question is a query, with a way to answer it by brute force that shares no code with the product.
type question struct {
	text    string
	syntax  search.Syntax
	letters search.Case
	filters search.Query
	// regex is the text, as it matches what spelledOut returns.
	regex string
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// characters splits text into letters and stray bytes.
func characters(text string) []string { return strings.Split(text, "") }

// spelledOut writes each stray byte as a Chinese character, which no name here has.
func spelledOut(text string) string {
	var out strings.Builder
	for _, c := range characters(text) {
		if !utf8.ValidString(c) {
			c = string(0x4e00 + rune(c[0]))
		}
		out.WriteString(c)
	}
	return out.String()
}

// askAbout makes a question from a piece of a path, so that most have an answer.
func askAbout(random *rand.Rand, root, relative string) question {
	q := question{
		syntax:  oneOf(random, search.Auto, search.Substring, search.Glob, search.Regex),
		letters: oneOf(random, search.Smart, search.Sensitive, search.Insensitive),
	}
	whole := oneOf(random, path.Base(relative), path.Base(relative), relative, "/"+relative, root+"/"+relative)
	whole = oneOf(random, whole, whole, strings.ToValidUTF8(whole, "\xfe"), swapCase(whole))
	piece := characters(whole)
	isCutAtStart, isCutAtEnd := random.IntN(3) == 0, random.IntN(3) == 0
	if isCutAtStart {
		piece = piece[random.IntN(len(piece)):]
	}
	if isCutAtEnd {
		piece = piece[:1+random.IntN(len(piece))]
	}
	wild := random.IntN(2 * len(piece))
	switch {
	case q.syntax == search.Regex:
		for i, c := range piece {
			if utf8.ValidString(c) {
				piece[i] = regexp.QuoteMeta(c)
			}
			if i == wild {
				piece[i] = fmt.Sprintf(oneOf(random, "(%s)?", "(%s|zz)", "(%s)+", "(%s){0,2}", "(?:%s|)."), piece[i])
			}
		}
		q.text = oneOf(random, "", "^") + strings.Join(piece, "") + oneOf(random, "", "$", "|q1")
		q.regex = spelledOut(q.text)
	case q.syntax == search.Glob || q.syntax == search.Auto && random.IntN(2) == 0:
		for i, c := range piece {
			if i == wild && c != "/" {
				piece[i] = oneOf(random, "?", "*", "[a-m]", "[!a-m]", "[éç]")
			} else if strings.ContainsAny(c, `*?[\`) {
				piece[i] = `\` + c
			}
		}
		if isCutAtStart && piece[0] != "*" {
			piece = append([]string{"*"}, piece...)
		}
		if isCutAtEnd && piece[len(piece)-1] != "*" {
			piece = append(piece, "*")
		}
		fallthrough
	default:
		q.text = strings.Join(piece, "")
	}
	if strings.HasPrefix(q.text, "./") {
		return askAbout(random, root, relative)
	}
	size, moment := oneOf[uint64](random, 0, 1, 100, 5000), time.Now().Add(-time.Hour)
	q.filters = oneOf(random, search.Query{}, search.Query{}, search.Query{}, oneOf(random,
		search.Query{LargerThan: &size}, search.Query{SmallerThan: &size}, search.Query{Before: moment}, search.Query{After: moment},
		search.Query{UID: new(uint32)}, search.Query{Types: []tree.Type{tree.Directory, tree.Symlink}},
	))
	return q
}

func swapCase(text string) string {
	all := characters(text)
	for i, c := range all {
		if r, _ := utf8.DecodeRuneInString(c); r != utf8.RuneError {
			all[i] = string(unicode.SimpleFold(r))
		}
	}
	return strings.Join(all, "")
}

func (q question) ignoresCase() bool {
	return q.letters == search.Insensitive || q.letters == search.Smart && !strings.ContainsFunc(q.text, unicode.IsUpper)
}

func (q question) same(a, b string) bool {
	return a == b || q.ignoresCase() && utf8.ValidString(a) && utf8.ValidString(b) && strings.EqualFold(a, b)
}

func (q question) begins(subject, text []string) bool {
	return len(subject) >= len(text) && slices.EqualFunc(subject[:len(text)], text, q.same)
}

// fits knows the globs that askAbout writes.
func (q question) fits(glob, subject []string) bool {
	if len(glob) > 0 && glob[0] == "*" {
		return q.fits(glob[1:], subject) || len(subject) > 0 && subject[0] != "/" && q.fits(glob, subject[1:])
	}
	if len(glob) == 0 || len(subject) == 0 {
		return len(glob) == len(subject)
	}
	switch c, end := subject[0], slices.Index(glob, "]"); {
	case glob[0] == "?":
		return c != "/" && q.fits(glob[1:], subject[1:])
	case glob[0] == "[" && end < 0, glob[0] == `\` && len(glob) == 1:
		return false
	case glob[0] == "[":
		members, negated := strings.CutPrefix(strings.Join(glob[1:end], ""), "!")
		has := slices.ContainsFunc(characters(strings.Replace(members, "a-m", "abcdefghijklm", 1)), func(m string) bool { return q.same(m, c) })
		return c != "/" && has != negated && q.fits(glob[end+1:], subject[1:])
	case glob[0] == `\`:
		glob = glob[1:]
	}
	return q.same(glob[0], subject[0]) && q.fits(glob[1:], subject[1:])
}

// matcher returns the pattern's test of a path within the directory root.
func (q question) matcher(root string) func(relative string, isDir bool) bool {
	onPath, isAbsolute := strings.Contains(q.text, "/"), q.text[0] == '/'
	if q.syntax == search.Regex {
		regex := regexp.MustCompile(map[bool]string{true: "(?is)", false: "(?s)"}[q.ignoresCase()] + q.regex)
		return func(relative string, _ bool) bool {
			subjects := []string{path.Base(relative)}
			if onPath {
				subjects = []string{relative, "/" + relative}
			}
			if strings.HasPrefix(q.text, "^/") {
				subjects = append(subjects, root+"/"+relative)
			}
			return slices.ContainsFunc(subjects, func(s string) bool { return regex.MatchString(spelledOut(s)) })
		}
	}
	body, onlyDirectories := strings.CutSuffix(q.text, "/")
	text, glob := characters(q.text), characters(body)
	return func(relative string, isDir bool) bool {
		subject, onHost, slash := characters(path.Base(relative)), characters(root+"/"+relative), map[bool][]string{true: {"/"}}[isDir]
		if onPath {
			subject = characters("/" + relative)
		}
		holds, fits := isAbsolute && q.begins(append(onHost, slash...), text), isAbsolute && q.fits(glob, onHost)
		marked := slices.Concat(subject, slash)
		for i := range marked {
			holds = holds || q.begins(marked[i:], text)
			if i == 0 && (isAbsolute || !onPath) || !isAbsolute && i > 0 && marked[i-1] == "/" {
				fits = fits || q.fits(glob, subject[i:])
			}
		}
		isGlob := q.syntax == search.Glob || q.syntax == search.Auto && strings.ContainsAny(q.text, "*?[")
		return q.syntax != search.Glob && holds || isGlob && fits && (isDir || !onlyDirectories)
	}
}

func (q question) admits(n trees.Node) bool {
	n.Size += int64(len(n.Target)) // a link is as long as its target
	switch f := q.filters; {
	case f.LargerThan != nil:
		return !n.IsDir() && uint64(n.Size) > *f.LargerThan
	case f.SmallerThan != nil:
		return !n.IsDir() && uint64(n.Size) < *f.SmallerThan
	case !f.Before.IsZero():
		return n.Mtime.Sec < f.Before.Unix()
	case !f.After.IsZero():
		return n.Mtime.Sec >= f.After.Unix()
	case f.UID != nil:
		return n.UID == *f.UID
	default:
		return f.Types == nil || n.IsDir() || n.Type == unix.S_IFLNK
	}
}

// answer returns "SNAPSHOT PATH" for what the last of the states has, and for what only earlier ones have.
func (q question) answer(root string, states []trees.Tree) (present, deleted []string) {
	matches, seen := q.matcher(root), map[string]bool{".": true}
	for i, state := range slices.Backward(states) {
		for relative, node := range state {
			if !seen[relative] && q.admits(node) && matches(relative, node.IsDir()) {
				if line := fmt.Sprintf("data@%d %s", i+1, relative); i == len(states)-1 {
					present = append(present, line)
				} else {
					deleted = append(deleted, line)
				}
			}
			seen[relative] = true
		}
	}
	slices.Sort(present)
	slices.Sort(deleted)
	return present, deleted
}
