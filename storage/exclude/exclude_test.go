package exclude_test

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/storage/exclude"
)

func compile(t testing.TB, patterns ...string) *exclude.Rules {
	t.Helper()
	rules, err := exclude.Compile(patterns)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestPatternsMeanWhatTheyMeanToGit(t *testing.T) {
	type list = []string // a path that ends in a slash is a directory
	tests := []struct {
		behaviour                string
		patterns, excluded, kept list
	}{
		{"a name matches at any depth", list{"*.tmp"}, list{"a.tmp", "x/y/.tmp", "d.tmp/"}, list{"a.tmpl", "a.TMP"}},
		{"a leading slash anchors", list{"/build"}, list{"build", "build/"}, list{"x/build"}},
		{"an inner slash anchors", list{"doc/*.pdf"}, list{"doc/a.pdf"}, list{"x/doc/a.pdf", "doc/x/a.pdf"}},
		{"a trailing slash asks for a directory", list{"cache/"}, list{"cache/", "x/cache/"}, list{"cache"}},
		{"the last match decides", list{"*.log", "!a*.log", "ab.log"}, list{"b.log", "ab.log"}, list{"a.log"}},
		{"leading stars are any depth", list{"**/a/b"}, list{"a/b", "x/y/a/b", "a/a/b"}, list{"a/x/b"}},
		{"inner stars are any depth", list{"a/**/b"}, list{"a/b", "a/x/y/b"}, list{"a/xb", "ab"}},
		{"trailing stars are the contents", list{"a/**"}, list{"a/b", "a/b/c/"}, list{"a", "a/"}},
		{"stars beside other text are one star", list{"/a**/b"}, list{"a/b", "ax/b"}, list{"ab", "a/x/b"}},
		{"the ends of a glob do not overlap", list{"ab*ba"}, list{"abba", "abxba"}, list{"aba"}},
		{"classes", list{"[a-c][!0-9][[:upper:]]"}, list{"bxY"}, list{"dxY", "b1Y", "bxy"}},
		{"braces are literal", list{"*.{a,b}"}, list{"x.{a,b}"}, list{"x.a"}},
		{"escapes", list{`\#a`, `\!b`, `\*`}, list{"#a", "!b", "*"}, list{"b"}},
		{"comments and blanks are skipped", list{"#a", "", "  "}, nil, list{"#a", "  "}},
		{"trailing spaces count only if escaped", list{"a  ", `b\  `}, list{"a", "b "}, list{"a ", "b"}},
		{"invalid UTF-8 stays distinct", list{"\xfe*", "x[\xff]"}, list{"\xfea", "x\xff"}, list{"\xffa", "x\xfe", "\ufffd"}},
		{"a question mark is one byte", list{"?"}, list{"a", "\n", "\xff"}, list{"é"}},
	}
	for _, test := range tests {
		t.Run(test.behaviour, func(t *testing.T) {
			rules := compile(t, test.patterns...)
			for _, path := range test.excluded {
				if !rules.Match(strings.CutSuffix(path, "/")) {
					t.Errorf("%q is kept", path)
				}
			}
			for _, path := range test.kept {
				if rules.Match(strings.CutSuffix(path, "/")) {
					t.Errorf("%q is excluded", path)
				}
			}
		})
	}
}

func TestMalformedPatternIsNamedWithItsFault(t *testing.T) {
	for pattern, want := range map[string]string{
		"[a":         "`[a`: a \"[\" has no \"]\"",
		"[]":         "`[]`: a \"[\" has no \"]\"",
		"[[:word:]]": "`[[:word:]]`: there is no character class [:word:]",
		`a\`:         "`a\\`: it ends in a backslash",
		"a//b":       "`a//b`: it has an empty name",
		"!":          "`!`: it has an empty name",
		"./build":    "`./build`: no path has \".\"",
		"a\nb":       `"a\nb": it has a line break`,
	} {
		_, err := exclude.Compile([]string{"*.tmp", pattern})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%q) = %v, want %s", pattern, err, want)
		}
	}
}

func TestNoPatternsExcludeNothing(t *testing.T) {
	for _, rules := range []*exclude.Rules{nil, compile(t), compile(t, "# a comment")} {
		if !rules.Empty() || rules.Match("a", false) {
			t.Errorf("%v is not empty", rules)
		}
	}
	if compile(t, "a").Empty() {
		t.Error("rules with a pattern are empty")
	}
}

// A matcher that backtracks to every star would not finish this in years.
func TestManyStarsDoNotBlowUp(t *testing.T) {
	rules := compile(t, strings.Repeat("*a", 60)+"*[bc]", strings.Repeat("**/a/", 60)+"b")
	if rules.Match(strings.Repeat("a/", 500)+strings.Repeat("a", 255), false) {
		t.Error("a path without a b is excluded")
	}
}

var usualPatterns = []string{"*.tmp", "*~", "node_modules/", ".cache/", "/build", "**/target/debug", "*.sw[op]"}

const usualPath = "drivers/net/ethernet/intel/e1000/e1000_main.c"

func TestMatchAllocatesNothing(t *testing.T) {
	rules := compile(t, usualPatterns...)
	if n := testing.AllocsPerRun(10, func() { rules.Match(usualPath, false) }); n != 0 {
		t.Errorf("%v allocations a call", n)
	}
}

func BenchmarkMatch(b *testing.B) {
	rules := compile(b, usualPatterns...)
	for b.Loop() {
		rules.Match(usualPath, false)
	}
}

func FuzzLaterNegationUndoesAPattern(f *testing.F) {
	f.Add("a/**/[!b-d]?*", "a/x/y/ef")
	f.Add(`[[:alpha:]\]-]\ `, "a ")
	f.Fuzz(func(t *testing.T, pattern, path string) {
		rules, err := exclude.Compile([]string{pattern, "!" + pattern})
		if err == nil && rules.Match(path, true) {
			t.Errorf("%q is still excluded", path)
		}
	})
}
