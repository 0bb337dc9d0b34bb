package exclude_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/storage/exclude"
)

// Both alphabets are small, so that random patterns often match.
var (
	dirNames  = []string{"a", "b", "ab", "\xfe"}
	fileNames = []string{"aa", "ba", "abab", "a.b", "A", "1", "-", "]", "[", "*", "!a", "#", " ", "a ", `\`, "{a,b}", "\xff", "é"}
	fragments = []string{
		"a", "a", "a", "b", "b", "*", "*", "*", "?", "/", "/", "/", "**", "**/", "/**", "/**/", ".", " ", "#", "!", "-",
		`\`, `\/`, `\*`, `\ `, "[", "]", "[ab]", "[!a]", "[^b]", "[a-b]", "[b-a]", "[]-a]", "[a-]", `[\]]`, "[a/]", "[a-b-1]",
		"[[:alpha:]]", "[[:digit:]-b]", "[[:a]", "{a,b}", "\xfe", "[\xfe-\xff]", "é",
	}
)

// Some versions of git strip the literal start of a pattern before matching,
// and then take the stars of "a**/b" for leading ones, against their manual.
var starsAfterLiteralStart = regexp.MustCompile(`^[^*?[\\]*[^*?[\\/]\*\*`)

func TestRandomPatternsAgreeWithGit(t *testing.T) {
	repo := newRepository(t)
	paths := repo.grow("", 3)
	decisive := 0
	for seed := range uint64(400) {
		patterns := randomPatterns(rand.New(rand.NewPCG(seed, 0)))
		if repo.compare(patterns, paths) > 0 {
			decisive++
		}
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
	if decisive < 100 {
		t.Errorf("only %d lists of patterns excluded anything", decisive)
	}
}

func TestNamedClassesAgreeWithGitOnEveryByte(t *testing.T) {
	repo := newRepository(t)
	var paths []string
	for b := byte(1); b != 0; b++ {
		if b != '/' {
			paths = append(paths, string([]byte{'x', b}))
		}
	}
	for class := range strings.FieldsSeq("alnum alpha blank cntrl digit graph lower print punct space upper xdigit") {
		if repo.compare([]string{"x[[:" + class + ":]]"}, paths) == 0 {
			t.Errorf("%s matches nothing", class)
		}
	}
}

func randomPatterns(random *rand.Rand) []string {
	var patterns []string
	for count := 1 + random.IntN(5); len(patterns) < count; {
		var pattern strings.Builder
		if len(patterns) > 0 && random.IntN(3) == 0 {
			pattern.WriteByte('!')
		}
		for range 1 + random.IntN(4) {
			pattern.WriteString(fragments[random.IntN(len(fragments))])
		}
		if !starsAfterLiteralStart.MatchString(pattern.String()) {
			patterns = append(patterns, pattern.String())
		}
	}
	return patterns
}

// A repository asks git what it would ignore.
type repository struct {
	t     *testing.T
	dir   string
	isDir map[string]bool
}

func newRepository(t *testing.T) *repository {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		if os.Getenv("HOLDFAST_TEST_REQUIRE_ALL") == "1" {
			t.Fatal(err)
		}
		t.Skip("git is not installed")
	}
	repo := &repository{t: t, dir: t.TempDir(), isDir: map[string]bool{}}
	repo.git("", "init", "--quiet")
	return repo
}

// grow makes a tree and lists it, parents first. Git takes a path that does
// not exist for a file, so only the directories are made.
func (r *repository) grow(parent string, depth int) []string {
	var paths []string
	for _, name := range fileNames {
		paths = append(paths, path.Join(parent, name))
	}
	if depth == 0 {
		return paths
	}
	for _, name := range dirNames[:depth+1] {
		dir := path.Join(parent, name)
		if err := os.Mkdir(filepath.Join(r.dir, dir), 0o700); err != nil {
			r.t.Fatal(err)
		}
		r.isDir[dir] = true
		paths = append(append(paths, dir), r.grow(dir, depth-1)...)
	}
	return paths
}

// compare fails the test where git and the rules disagree, and returns how many
// paths are excluded. Git is also given the patterns that Compile refuses,
// which proves that they would have had no effect.
func (r *repository) compare(patterns, paths []string) int {
	var accepted []string
	for _, pattern := range patterns {
		if _, err := exclude.Compile([]string{pattern}); err == nil {
			accepted = append(accepted, pattern)
		}
	}
	rules, ignored := compile(r.t, accepted...), r.ignored(patterns, paths)
	excluded := map[string]bool{}
	for _, p := range paths {
		excluded[p] = excluded[path.Dir(p)] || rules.Match(p, r.isDir[p])
		if excluded[p] != ignored[p] {
			r.t.Errorf("patterns %q, path %q: excluded is %t, but git says %t", patterns, p, excluded[p], ignored[p])
			break
		}
	}
	return len(ignored)
}

func (r *repository) ignored(patterns, paths []string) map[string]bool {
	if err := os.WriteFile(filepath.Join(r.dir, ".gitignore"), []byte(strings.Join(patterns, "\n")+"\n"), 0o600); err != nil {
		r.t.Fatal(err)
	}
	ignored := map[string]bool{}
	output := r.git(strings.Join(paths, "\x00"), "check-ignore", "--no-index", "--stdin", "-z")
	for p := range strings.FieldsFuncSeq(output, func(c rune) bool { return c == 0 }) {
		ignored[p] = true
	}
	return ignored
}

func (r *repository) git(input string, args ...string) string {
	cmd := exec.CommandContext(r.t.Context(), "git", args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = r.dir, strings.NewReader(input), r.t.Output()
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + r.dir} // nobody's own ignore files
	output, err := cmd.Output()
	const nothingIgnored = 1
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != nothingIgnored) {
		r.t.Fatalf("git %s: %v", args[0], err)
	}
	return string(output)
}
