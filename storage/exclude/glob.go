package exclude

import "strings"

// A glob matches one name. Its literal ends are kept apart, so that the usual
// patterns ("*.tmp", "node_modules") cost a string comparison or two.
type glob struct {
	prefix, suffix string
	middle         []token
}

// A token is a "*", or else stands for one byte out of a set.
type token struct {
	star  bool
	bytes byteSet
}

func newGlob(tokens []token) glob {
	start, end := 0, len(tokens)
	for start < end && tokens[start].bytes.size() == 1 {
		start++
	}
	for start < end && tokens[end-1].bytes.size() == 1 {
		end--
	}
	return glob{prefix: spell(tokens[:start]), middle: tokens[start:end], suffix: spell(tokens[end:])}
}

// spell returns the only text that tokens of one byte each can match.
func spell(tokens []token) string {
	text := make([]byte, len(tokens))
	for i := range tokens {
		text[i] = tokens[i].bytes.lowest()
	}
	return string(text)
}

func (g *glob) matches(name string) bool {
	name, ok := strings.CutPrefix(name, g.prefix)
	if !ok {
		return false
	}
	name, ok = strings.CutSuffix(name, g.suffix)
	return ok && matchTokens(g.middle, name)
}

// matchTokens backtracks only to the latest star. Whatever an earlier star
// could gain by taking more bytes the latest one can take instead, so the work
// is bounded by len(tokens) times len(name) however many stars there are.
func matchTokens(tokens []token, name string) bool {
	next, afterStar, unclaimed := 0, -1, ""
	for name != "" {
		switch {
		case next < len(tokens) && tokens[next].star:
			next++
			if next == len(tokens) {
				return true
			}
			afterStar, unclaimed = next, name
		case next < len(tokens) && tokens[next].bytes.has(name[0]):
			next++
			name = name[1:]
		case afterStar >= 0:
			unclaimed = unclaimed[1:]
			next, name = afterStar, unclaimed
		default:
			return false
		}
	}
	for next < len(tokens) && tokens[next].star {
		next++
	}
	return next == len(tokens)
}
