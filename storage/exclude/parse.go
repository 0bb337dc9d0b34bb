package exclude

import (
	"errors"
	"slices"
	"strings"
)

var (
	errNewline   = errors.New(`it has a line break; give each pattern separately, or write "?" to match one in a name`)
	errBackslash = errors.New(`it ends in a backslash; write "\\" to match one`)
	errEmptyName = errors.New(`it has an empty name, so it matches nothing`)
	errDots      = errors.New(`no path has "." or ".." in it; write "/name" for a name in the dataset's own directory`)
)

// trimLine drops a carriage return and any unescaped spaces from the end.
func trimLine(line string) string {
	line = strings.TrimSuffix(line, "\r")
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && len(trimmed) < len(line) {
		return trimmed + " "
	}
	return trimmed
}

func parseRule(line string) (rule, error) {
	if strings.Contains(line, "\n") {
		return rule{}, errNewline
	}
	var r rule
	line, r.negated = strings.CutPrefix(line, "!")
	line, r.dirOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	line = strings.TrimPrefix(line, "/")

	for {
		tokens, rest, err := parseName(line)
		if err != nil {
			return rule{}, err
		}
		name := newGlob(tokens)
		switch {
		case len(tokens) == 0:
			return rule{}, errEmptyName
		case len(name.middle) == 0 && (name.prefix == "." || name.prefix == ".."):
			return rule{}, errDots
		case !r.anchored || !isDoubleStar(tokens):
			r.elements = append(r.elements, element{name: name})
		case strings.HasPrefix(rest, "/"):
			r.elements = append(r.elements, element{anyDepth: true})
		default:
			// Only "**/" may stand for no name at all: "a/**" is what lies inside
			// a, so it is read as "a/**/*".
			r.elements = append(r.elements, element{anyDepth: true}, element{name: name})
		}
		if rest == "" {
			return r, nil
		}
		_, line, _ = strings.Cut(rest, "/")
	}
}

func isDoubleStar(tokens []token) bool {
	return len(tokens) >= 2 && !slices.ContainsFunc(tokens, func(t token) bool { return !t.star })
}

// parseName reads up to the next separator, which begins rest. A slash
// separates even when it is escaped, but not inside brackets.
func parseName(text string) (tokens []token, rest string, err error) {
	for text != "" && text[0] != '/' && !strings.HasPrefix(text, `\/`) {
		var next token
		switch text[0] {
		case '*':
			next.star, text = true, text[1:]
		case '?':
			next.bytes.invert()
			text = text[1:]
		case '[':
			next.bytes, text, err = parseClass(text[1:])
		default:
			var literal byte
			literal, text, err = parseByte(text)
			next.bytes.addRange(literal, literal)
		}
		if err != nil {
			return nil, "", err
		}
		tokens = append(tokens, next)
	}
	return tokens, text, nil
}

// parseByte reads one byte, which may be escaped, from text that is not empty.
func parseByte(text string) (b byte, rest string, err error) {
	text = strings.TrimPrefix(text, `\`)
	if text == "" {
		return 0, "", errBackslash
	}
	return text[0], text[1:], nil
}
