package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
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

// checkProfileName keeps free what a role's list of profiles gives a meaning to.
func checkProfileName(name string) error {
	if strings.ContainsAny(name, "*,") {
		return fmt.Errorf(`%q has a "*" or a comma in it`, name)
	}
	return checkName(name)
}

func checkListen(address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); address != ListenOff && (err != nil || portErr != nil) {
		return fmt.Errorf("%q is not an address; write a host and a port, such as 127.0.0.1:7420 or :7420, or %q", address, ListenOff)
	}
	return nil
}

// CheckURL says whether text can be a webhook's URL. The error does not repeat it, since it may hold a secret.
func CheckURL(text string) error {
	if parsed, err := url.Parse(text); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return errors.New("is not a URL that begins with https:// or http://")
	}
	return nil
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
