package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 1 << 20

var errTooLarge = errors.New("larger than the 1 MiB that a configuration file may be")

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, unreadable(err)
	}
	if len(text) > maxFileBytes {
		return nil, errTooLarge
	}
	return text, nil
}

// unreadable drops the path from err, because an Error begins with it.
func unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read the configuration file: %w", err)
}

// parseYAML returns the one document in text, or an empty mapping if there is
// none. Empty documents, such as a stray "---" makes, do not count.
func parseYAML(file string, text []byte) (*yaml.Node, error) {
	root, found := &yaml.Node{Kind: yaml.MappingNode}, false
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(file, err)
		case isNull(document.Content[0]):
		case found:
			return nil, &Error{File: file, Line: document.Line, Err: errors.New(`a second YAML document begins here; remove the "---" to make them one`)}
		default:
			root, found = document.Content[0], true
		}
	}
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// The parser's errors have no fields, only this form.
var syntaxErrorForm = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

const (
	quotePatterns = `put quotes around a value that begins with *, !, [ or another sign, as in "*.tmp"`
	saveAsUTF8    = "save the file as UTF-8 text"
)

// syntaxAdvice says what a person most likely did to get each of the parser's
// complaints.
var syntaxAdvice = []struct{ complaint, advice string }{
	{"alphabetic or numeric character", quotePatterns},
	{"unknown anchor", quotePatterns},
	{"expected whitespace or line break", quotePatterns},
	{"tab character", "indent with spaces, not tabs"},
	{"cannot start any token", "indent with spaces, not tabs, and put quotes around a value that begins with @, % or `"},
	{"mapping values are not allowed", `check the indentation, that a plain space follows each key, and that a value with ": " in it has quotes`},
	{"expected key", "check the indentation and the quotes from here on"},
	{"expected '-' indicator", "check the indentation and the quotes from here on"},
	{"expected ',' or '}'", `check the brackets, and put quotes around a value in them that has a "?" or a comma`},
	{"escape", "use single quotes around a value that has a backslash in it"},
	{"UTF-", saveAsUTF8},
	{"control characters", saveAsUTF8},
}

func syntaxError(file string, err error) *Error {
	parts := syntaxErrorForm.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // zero if the parser gave none
	return &Error{File: file, Line: line, Err: fmt.Errorf("not valid YAML: %s", withAdvice(parts[2]))}
}

func withAdvice(complaint string) string {
	for _, known := range syntaxAdvice {
		if strings.Contains(complaint, known.complaint) {
			return complaint + "; " + known.advice
		}
	}
	return complaint
}
