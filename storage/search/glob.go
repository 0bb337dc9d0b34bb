package search

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// globToken matches an escaped character, a class, a run of stars, a run of plain text, or any one character.
var globToken = regexp.MustCompile(`(?s)\\.|\[[!^]?\]?(?:\[:[a-z]+:\]|\\.|[^\]\\])*\]|\*+|[^\\\[*?/]+|.`)

// classMember matches a named class, or a character with perhaps a second that ends a range.
var classMember = regexp.MustCompile(`(?s)\[:[a-z]+:\]|\\?(.)(?:-\\?(.))?`)

// compileGlob does not use the matcher of excludes, which works on bytes as git does: here "caf?" has to find "café",
// and case may be ignored.
func compileGlob(glob string, ignoreCase bool) (*Pattern, error) {
	body, onlyDirectories := strings.CutSuffix(glob, "/")
	expression, literals, err := translateGlob(body)
	if err != nil {
		return nil, fmt.Errorf("%q is not a glob: %w", glob, err)
	}
	p := &Pattern{onPath: strings.Contains(glob, "/"), literals: literals}
	start := "^"
	if p.onPath && !strings.HasPrefix(glob, "/") {
		start = "/" // at any depth
	}
	compiled, err := compileExpression(start+expression+"$", ignoreCase)
	if err != nil {
		return nil, fmt.Errorf("%q is not a glob: %w", glob, err)
	}
	p.match = func(subject string, isDir bool) bool {
		return (isDir || !onlyDirectories) && compiled.MatchString(subject)
	}
	if strings.HasPrefix(glob, "/") {
		p.matchOnHost = p.match
	}
	return p, nil
}

// translateGlob returns a regular expression, and the runs of plain text.
func translateGlob(glob string) (expression string, literals []string, err error) {
	var out strings.Builder
	tokens := globToken.FindAllString(glob, -1)
	for i := 0; i < len(tokens); i++ {
		token, isLast := tokens[i], i == len(tokens)-1
		spansNames := token == "**" && (i == 0 || tokens[i-1] == "/")
		switch {
		case token == "[" || token == "[]" || token == "[!]" || token == "[^]":
			return "", nil, errors.New(`a "[" has no "]"; write "\[" to match a bracket`)
		case token == `\`:
			return "", nil, errors.New(`it ends in a backslash; write "\\" to match one`)
		case spansNames && isLast:
			out.WriteString(".+")
		case spansNames && tokens[i+1] == "/":
			out.WriteString("(?:.*/)?")
			i++
		case token[0] == '*':
			out.WriteString("[^/]*")
		case token == "?":
			out.WriteString("[^/]")
		case token[0] == '[':
			out.WriteString(translateClass(token[1 : len(token)-1]))
		default:
			literal := strings.TrimPrefix(token, `\`)
			out.WriteString(regexp.QuoteMeta(literal))
			literals = append(literals, literal)
		}
	}
	return out.String(), literals, nil
}

func translateClass(members string) string {
	class := "["
	if members[0] == '!' || members[0] == '^' {
		class, members = "[^/", members[1:]
	}
	for _, member := range classMember.FindAllStringSubmatch(members, -1) {
		if member[1] == "" {
			class += member[0]
			continue
		}
		class += fmt.Sprintf(`\x{%x}`, []rune(member[1])[0])
		if member[2] != "" {
			class += fmt.Sprintf(`-\x{%x}`, []rune(member[2])[0])
		}
	}
	return class + "]"
}
