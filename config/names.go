package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxNameBytes = 255

// CheckDatasetName says why name cannot be a dataset's, or returns nil. A
// dataset is often named after its directory, so nearly any file name will do,
// provided that it can be typed and printed. The error is an *Error.
func CheckDatasetName(name string) error {
	if err := checkName(name); err != nil {
		return &Error{Key: "dataset name", Err: err}
	}
	return nil
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case len(name) > maxNameBytes:
		return fmt.Errorf("%.20q... is longer than %d bytes", name, maxNameBytes)
	case name == "." || name == "..":
		return fmt.Errorf("%q is reserved", name)
	case strings.Contains(name, "/"):
		return fmt.Errorf("%q has a slash in it", name)
	case !utf8.ValidString(name):
		return fmt.Errorf("%q is not valid UTF-8", name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%q has a control character in it", name)
	default:
		return nil
	}
}

// cleanPath accepts only an absolute path. The file is read by a daemon and by
// commands, which share neither a working directory nor a home.
func cleanPath(path string) (string, error) {
	switch {
	case strings.HasPrefix(path, "~"), strings.HasPrefix(path, "$"):
		_, rest, _ := strings.Cut(path, "/")
		return "", fmt.Errorf(`%q is not expanded; write the path in full, such as %q`, path, filepath.Join("/home/NAME", rest))
	case !filepath.IsAbs(path):
		return "", fmt.Errorf(`%q is relative; write the path in full, beginning with "/"`, path)
	case strings.ContainsAny(path, "\x00\n"):
		return "", fmt.Errorf("%q has a line break or a NUL in it", path)
	default:
		return filepath.Clean(path), nil
	}
}
