package search

import (
	"bytes"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/holdfast/holdfast/storage/names"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/tree"
)

// Syntax says how a pattern is read.
type Syntax string

// The syntaxes. Auto matches a name that holds the text and, if the text has *, ? or [ in it, one that it fits as a glob.
const (
	Auto      Syntax = ""
	Substring Syntax = "substring"
	Glob      Syntax = "glob"
	Regex     Syntax = "regex"
)

// Case says whether case matters. With Smart it does if the pattern has a capital letter.
type Case string

// The cases.
const (
	Smart       Case = ""
	Sensitive   Case = "sensitive"
	Insensitive Case = "insensitive"
)

// PatternBytesMax is the limit on a pattern.
const PatternBytesMax = 4096

// Pattern matches names or, if it has a slash in it, paths within a dataset. One that begins with a slash also matches
// the paths that the files have on their host.
type Pattern struct {
	// match is given a name, or a path that begins with a slash. Whatever it accepts of a file, it does of a directory.
	match func(subject string, isDir bool) bool
	// matchOnHost is nil unless the pattern is absolute.
	matchOnHost func(path string, isDir bool) bool
	onPath      bool
	// literals are in whatever matches, in some case.
	literals []string
}

// Compile reads a pattern.
func Compile(text string, how Syntax, letters Case) (*Pattern, error) {
	if len(text) > PatternBytesMax {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", PatternBytesMax)
	}
	if text = asCharacters(text); how == Regex {
		return compileRegex(text, letters)
	}
	if how != Substring && strings.HasPrefix(text, "./") {
		text = text[1:]
	}
	ignoreCase := ignoresCase(text, letters)
	if how == Glob {
		return compileGlob(text, ignoreCase)
	}
	plain := compileSubstring(text, ignoreCase)
	if how == Auto && strings.ContainsAny(text, "*?[") {
		if glob, err := compileGlob(text, ignoreCase); err == nil {
			// The glob's literals are runs of the text, so they hold for both.
			glob.match, glob.matchOnHost = either(plain.match, glob.match), either(plain.matchOnHost, glob.matchOnHost)
			return glob, nil
		}
	}
	return plain, nil
}

func either(a, b func(string, bool) bool) func(string, bool) bool {
	if a == nil {
		return b
	}
	return func(subject string, isDir bool) bool { return a(subject, isDir) || b(subject, isDir) }
}

// strayBytes is where, in a private plane of Unicode, asCharacters puts the bytes that are not UTF-8.
const strayBytes = 0x10fe00

// asCharacters makes each stray byte a character of its own, which matches neither another nor a part of a letter.
func asCharacters(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var valid []byte
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			r = strayBytes + rune(text[0])
		}
		valid, text = utf8.AppendRune(valid, r), text[size:]
	}
	return string(valid)
}

func ignoresCase(text string, letters Case) bool {
	hasCapital := strings.ContainsFunc(text, unicode.IsUpper) || strings.Contains(text, "[:upper:]")
	return letters == Insensitive || letters == Smart && !hasCapital
}

func compileSubstring(text string, ignoreCase bool) *Pattern {
	p := &Pattern{onPath: strings.Contains(text, "/"), literals: []string{text}}
	spell := func(into []byte, subject string, isDir bool) []byte {
		if ignoreCase {
			into = names.Fold(into, subject)
		} else {
			into = append(into, subject...)
		}
		if isDir {
			into = append(into, '/')
		}
		return into
	}
	wanted := spell(nil, text, false)
	p.match = func(subject string, isDir bool) bool { return bytes.Contains(spell(nil, subject, isDir), wanted) }
	if strings.HasPrefix(text, "/") {
		p.matchOnHost = func(path string, isDir bool) bool { return bytes.HasPrefix(spell(nil, path, isDir), wanted) }
	}
	return p
}

var (
	// A capital in \S, \xE9 or (?P<Name> is no letter of a name, and a slash in [^/] no part of a path.
	regexNotation = regexp.MustCompile(`\\x[[:xdigit:]]{2}|\\x\{\w*\}|\\[^p]|\(\?P?<\w+>|\(\?[-imsU]+`)
	negatedClass  = regexp.MustCompile(`\[\^[^\]]*\]`)
)

func compileRegex(text string, letters Case) (*Pattern, error) {
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	compiled, err := compileExpression(text, ignoresCase(regexNotation.ReplaceAllString(text, ""), letters))
	if err != nil {
		return nil, err
	}
	p := &Pattern{onPath: strings.Contains(negatedClass.ReplaceAllString(text, ""), "/"), literals: requiredLiterals(parsed)}
	asItIs := func(subject string, _ bool) bool { return compiled.MatchString(subject) }
	// So both ^docs/ and /docs/ find what is in docs at the top.
	p.match = func(subject string, _ bool) bool {
		return compiled.MatchString(subject) || p.onPath && compiled.MatchString(subject[1:])
	}
	if strings.HasPrefix(text, "^/") {
		p.matchOnHost = asItIs
	}
	return p, nil
}

// compileExpression lets a dot match a line break, which in a name is a character like any other.
func compileExpression(text string, ignoreCase bool) (*regexp.Regexp, error) {
	if ignoreCase {
		return regexp.Compile("(?is)" + text)
	}
	return regexp.Compile("(?s)" + text)
}

func requiredLiterals(expression *syntax.Regexp) (literals []string) {
	switch expression.Op {
	case syntax.OpLiteral:
		return []string{string(expression.Rune)}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range expression.Sub {
			literals = append(literals, requiredLiterals(part)...)
		}
	default:
	}
	return literals
}

// needle returns folded text that is in some name of every path that matches in the snapshots. It may be empty.
func (p *Pattern) needle(snapshots ...*snapshot.Snapshot) (longest []byte) {
	var above []byte // names that a path on the host has, and no listing
	if p.matchOnHost != nil {
		for _, each := range snapshots {
			above = names.Fold(above, strings.Join(each.Paths(), "/"))
		}
	}
	for _, literal := range p.literals {
		for piece := range strings.FieldsFuncSeq(literal, func(r rune) bool { return r == '/' || r >= strayBytes }) {
			if folded := names.Fold(nil, piece); len(folded) > len(longest) && !bytes.Contains(above, folded) {
				longest = folded
			}
		}
	}
	return longest
}

func (p *Pattern) matches(in *snapshot.Snapshot, parent *tree.Path, name string, isDir bool) bool {
	if !p.onPath {
		return p.match(asCharacters(name), isDir)
	}
	path := "/" + parent.Child(name).String()
	return p.match(asCharacters(path), isDir) || p.matchOnHost != nil && p.matchOnHost(asCharacters(onHost(in, path)), isDir)
}

// onHost returns where a path, which begins with a slash, was backed up from.
func onHost(in *snapshot.Snapshot, path string) string {
	index := 0
	if in.Top.Has(tree.Gathering) {
		first, _, _ := strings.Cut(path[1:], "/")
		path = path[1+len(first):]
		index = slices.IndexFunc(in.Paths(), func(root string) bool { return snapshot.RootName(root) == first })
	}
	if index < 0 || index >= len(in.Roots) {
		return path
	}
	return strings.TrimSuffix(in.Roots[index].Path, "/") + path
}
