package testbed

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Says reports whether each of the phrases is in what the command printed, on either stream.
func (r Result) Says(phrases ...string) bool {
	return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(r.Stdout+r.Stderr, phrase) })
}

// Want ends the test unless the command has exited with a status and said each of the phrases.
func (r Result) Want(t testing.TB, status int, phrases ...string) Result {
	t.Helper()
	if r.Status != status || !r.Says(phrases...) {
		t.Fatalf("want exit status %d and %q: %v", status, phrases, r)
	}
	return r
}

// WantIn fails the test for each phrase that a text lacks.
func WantIn(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from: %s", phrase, text)
		}
	}
}

// Decode reads one JSON value.
func Decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

// DecodeLines reads JSON Lines.
func DecodeLines[T any](t testing.TB, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		values = append(values, Decode[T](t, line))
	}
	return values
}
