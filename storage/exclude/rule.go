package exclude

import "strings"

// A rule is one pattern, cut at its slashes.
type rule struct {
	negated  bool // it brings back what an earlier rule excluded
	dirOnly  bool
	anchored bool // it describes the whole path; otherwise its one element describes the name
	elements []element
}

// An element stands for one name of a path or, if it is "**", for any number.
type element struct {
	anyDepth bool
	name     glob
}

func (r *rule) matches(path, name string, isDir bool) bool {
	switch {
	case r.dirOnly && !isDir:
		return false
	case r.anchored:
		return matchElements(r.elements, path)
	default:
		return r.elements[0].name.matches(name)
	}
}

// matchElements is matchTokens one level up, with names for bytes and "**" for
// "*", and is free of blow-up for the same reason.
func matchElements(elements []element, path string) bool {
	next, afterStars, unclaimed := 0, -1, ""
	for path != "" {
		name, rest, _ := strings.Cut(path, "/")
		switch {
		case next < len(elements) && elements[next].anyDepth:
			next++
			afterStars, unclaimed = next, path
		case next < len(elements) && elements[next].name.matches(name):
			next++
			path = rest
		case afterStars >= 0:
			_, unclaimed, _ = strings.Cut(unclaimed, "/")
			next, path = afterStars, unclaimed
		default:
			return false
		}
	}
	// The parser never ends a rule with "**", so whatever is left needs a name.
	return next == len(elements)
}
