// Package exclude decides which paths a backup leaves out, by the rules of a
// .gitignore file in the dataset's directory.
//
// Names and patterns are bytes: they need not be UTF-8, case matters, and "?"
// stands for one byte. Matching allocates nothing, and takes at most the
// length of the path times the length of the patterns.
//
// It departs from git in one way. Git silently ignores a malformed pattern,
// such as "[a" or "./a"; here it is an error, because whoever wrote it believes
// that something is being left out.
package exclude

import (
	"fmt"
	"slices"
	"strings"
)

// Rules is a compiled list of patterns. It is immutable, so it is safe for
// concurrent use. A nil *Rules excludes nothing.
type Rules struct {
	rules []rule // last pattern first, because the last that matches decides
}

// Compile reads each pattern as one line of a .gitignore file: blank ones and
// those that begin with "#" are skipped.
func Compile(patterns []string) (*Rules, error) {
	var rules []rule
	for _, pattern := range patterns {
		line := trimLine(pattern)
		if line == "" || line[0] == '#' {
			continue
		}
		parsed, err := parseRule(line)
		if err != nil {
			return nil, fmt.Errorf("exclude pattern %#q: %w", pattern, err)
		}
		rules = append(rules, parsed)
	}
	slices.Reverse(rules)
	return &Rules{rules: rules}, nil
}

// Empty reports whether there are no patterns, in which case a caller need not
// build paths to ask about.
func (r *Rules) Empty() bool {
	return r == nil || len(r.rules) == 0
}

// Match reports whether path is excluded. The path is slash-separated and
// relative to the dataset's directory. A link to a directory is not one.
//
// Only the path itself is judged, not its ancestors: the caller must not
// descend into a directory that is excluded.
func (r *Rules) Match(path string, isDir bool) bool {
	if r.Empty() {
		return false
	}
	name := path[strings.LastIndexByte(path, '/')+1:]
	for i := range r.rules {
		if rule := &r.rules[i]; rule.matches(path, name, isDir) {
			return !rule.negated
		}
	}
	return false
}

// Check says what is wrong with a pattern, if anything.
func Check(pattern string) error {
	_, err := Compile([]string{pattern})
	return err
}
