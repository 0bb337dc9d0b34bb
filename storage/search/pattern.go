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

	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/names"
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

// Pattern matches names or, if it has a slash in it, paths within a dataset. It is not safe for concurrent use.
type Pattern struct {
	match  func(subject string, isDir bool) bool
	onPath bool
	// needle, folded, is in some name of every path that matches. It may be empty.
	needle []byte
}

// Compile reads a pattern.
func Compile(text string, how Syntax, letters Case) (*Pattern, error) {
	if len(text) > PatternBytesMax {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", PatternBytesMax)
	}
	if how == Regex {
		return compileRegex(text, letters)
	}
	fold := func(text string) string { return text }
	if ignoresCase(text, letters) {
		var buffer []byte
		fold = func(text string) string {
			buffer = names.Fold(buffer[:0], text)
			return string(buffer)
		}
	}
	var (
		wanted   = fold(text)
		literals = []string{text}
		glob     *exclude.Rules
	)
	if how == Glob || how == Auto && strings.ContainsAny(text, "*?[") {
		var err error
		if glob, err = compileGlob(wanted); err == nil {
			literals = globLiterals(text)
		} else if how == Glob {
			return nil, err
		}
	}
	match := func(subject string, isDir bool) bool {
		subject = fold(subject)
		return how != Glob && strings.Contains(subject, wanted) || glob.Match(subject, isDir)
	}
	return &Pattern{match: match, onPath: strings.Contains(text, "/"), needle: longestInOneName(literals)}, nil
}

var namedClass = regexp.MustCompile(`\[:[A-Z]+:\]`)

// compileGlob reads a glob as an exclude is read, less negation and comments.
func compileGlob(glob string) (*exclude.Rules, error) {
	if strings.HasPrefix(glob, "!") || strings.HasPrefix(glob, "#") {
		glob = `\` + glob
	}
	return exclude.Compile([]string{namedClass.ReplaceAllStringFunc(glob, strings.ToLower)}) // folding has raised it
}

func ignoresCase(text string, letters Case) bool {
	return letters == Insensitive || letters == Smart && !strings.ContainsFunc(text, unicode.IsUpper)
}

// globLiterals returns the runs of plain text that stand before a glob's first class or escape, and after its last.
func globLiterals(glob string) []string {
	if first := strings.IndexAny(glob, `[\`); first >= 0 {
		glob = glob[:first] + "*" + glob[strings.LastIndexAny(glob, `[]\`)+1:]
	}
	return strings.FieldsFunc(strings.TrimRight(glob, " "), func(r rune) bool { return r == '*' || r == '?' })
}

func compileRegex(text string, letters Case) (*Pattern, error) {
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	// A capital in \S or \W is no letter of a name, and a slash in [^/] no part of a path.
	var plain strings.Builder
	eachLiteral(parsed, false, func(literal string) { plain.WriteString(literal) })
	var required []string
	eachLiteral(parsed, true, func(literal string) { required = append(required, literal) })
	if text = "(?s)" + text; ignoresCase(plain.String(), letters) && (letters == Insensitive || !capitalsInClass.MatchString(text)) {
		text = "(?i)" + text
	}
	compiled, err := regexp.Compile(text)
	if err != nil {
		return nil, err
	}
	match := func(subject string, _ bool) bool { return compiled.MatchString(subject) }
	return &Pattern{match: match, onPath: strings.Contains(plain.String(), "/"), needle: longestInOneName(required)}, nil
}

var capitalsInClass = regexp.MustCompile(`\[[^\]]*A-[B-Z]`)

// eachLiteral visits the plain text of an expression: all of it, or only what every match must have.
func eachLiteral(expression *syntax.Regexp, onlyRequired bool, visit func(string)) {
	if expression.Op == syntax.OpLiteral {
		visit(string(expression.Rune))
	}
	if !onlyRequired || slices.Contains([]syntax.Op{syntax.OpConcat, syntax.OpCapture, syntax.OpPlus}, expression.Op) {
		for _, part := range expression.Sub {
			eachLiteral(part, onlyRequired, visit)
		}
	}
}

// longestInOneName leaves out bytes that are not text: those may be part of a letter, which folding would change.
func longestInOneName(literals []string) []byte {
	var longest string
	for _, literal := range literals {
		for _, piece := range strings.FieldsFunc(literal, func(r rune) bool { return r == '/' || r == utf8.RuneError }) {
			if len(piece) > len(longest) {
				longest = piece
			}
		}
	}
	return names.Fold(nil, longest)
}

// opensAllBelow says that a directory's own name has the needle, so that paths below it may match whatever their names.
func (p *Pattern) opensAllBelow(directory string) bool {
	return p.onPath && bytes.Contains(names.Fold(nil, directory), p.needle)
}
