package exclude

import (
	"errors"
	"fmt"
	"strings"
)

var errUnclosed = errors.New(`a "[" has no "]"; write "\[" to match a bracket`)

// namedClasses gives each class as pairs of a first and a last byte. They are
// git's: ASCII in every locale, and without \v and \f as spaces.
var namedClasses = map[string]string{
	"alnum":  "09AZaz",
	"alpha":  "AZaz",
	"blank":  "\t\t  ",
	"cntrl":  "\x00\x1f\x7f\x7f",
	"digit":  "09",
	"graph":  "!~",
	"lower":  "az",
	"print":  " ~",
	"punct":  "!/:@[`{~",
	"space":  "\t\n\r\r  ",
	"upper":  "AZ",
	"xdigit": "09AFaf",
}

// parseClass reads what follows a "[", through the closing "]".
func parseClass(text string) (set byteSet, rest string, err error) {
	negated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if negated {
		text = text[1:]
	}
	// The first member is read before looking for the end, so it may be a "]".
	for closed := false; !closed; text, closed = strings.CutPrefix(text, "]") {
		if text == "" {
			return byteSet{}, "", errUnclosed
		}
		if text, err = parseMember(&set, text); err != nil {
			return byteSet{}, "", err
		}
	}
	if negated {
		set.invert()
	}
	return set, text, nil
}

// parseMember adds a named class, a byte or a range of bytes to set.
func parseMember(set *byteSet, text string) (rest string, err error) {
	if name, rest, ok := cutClassName(text); ok {
		ranges, known := namedClasses[name]
		if !known {
			return "", fmt.Errorf("there is no character class [:%s:]", name)
		}
		for i := 0; i < len(ranges); i += 2 {
			set.addRange(ranges[i], ranges[i+1])
		}
		return rest, nil
	}

	low, rest, err := parseByte(text)
	if err != nil {
		return "", err
	}
	set.addRange(low, low) // git matches the z of a backward "[z-a]"
	if len(rest) < 2 || rest[0] != '-' || rest[1] == ']' {
		return rest, nil
	}
	high, rest, err := parseByte(rest[1:])
	if err != nil {
		return "", err
	}
	set.addRange(low, high)
	return rest, nil
}

// cutClassName cuts a "[:name:]" from the front of text.
func cutClassName(text string) (name, rest string, ok bool) {
	text, opened := strings.CutPrefix(text, "[:")
	name, rest, closed := strings.Cut(text, "]")
	name, named := strings.CutSuffix(name, ":")
	return name, rest, opened && closed && named
}
