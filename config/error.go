package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Error is one problem with the configuration. Load joins all that it
// finds, a line each; errors.As yields the first.
type Error struct {
	File string // empty if the problem is in a flag or the environment
	Line int    // from 1; zero if the problem has no line
	Key  string // such as "datasets[0].paths[1]"; empty if it has no key
	Err  error
}

func (e *Error) Error() string {
	var place string
	switch {
	case e.Line > 0:
		place = fmt.Sprintf("%s:%d: ", e.File, e.Line)
	case e.File != "":
		place = e.File + ": "
	}
	if e.Key != "" {
		place += e.Key + ": "
	}
	return place + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// maxProblems keeps the report short when the file is not a configuration.
const maxProblems = 100

// A report collects the problems of one file.
type report struct {
	file     string
	lines    map[string]int // by key, for checks that see only decoded values
	problems []*Error
}

func (r *report) add(line int, key string, err error) {
	if !r.full() {
		r.problems = append(r.problems, &Error{File: r.file, Line: line, Key: key, Err: err})
	}
}

// at adds a problem with a key, on that key's line.
func (r *report) at(key string, err error) { r.add(r.lines[key], key, err) }

// within returns a function that adds a problem, unless that is nil, with a field of a section or, for "", with all of it.
// One with a field that is not given is on the section's line.
func (r *report) within(section string) (fail func(field string, err error)) {
	return func(field string, err error) {
		if key := strings.TrimSuffix(section+"."+field, "."); err != nil {
			r.add(cmp.Or(r.lines[key], r.lines[section]), key, err)
		}
	}
}

func (r *report) full() bool { return len(r.problems) >= maxProblems }

// err joins the problems in the order of the file, and is nil if there are none.
func (r *report) err() error {
	slices.SortStableFunc(r.problems, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	var errs []error
	for _, problem := range r.problems {
		errs = append(errs, problem)
	}
	if r.full() {
		errs = append(errs, &Error{File: r.file, Err: fmt.Errorf("stopped looking after %d problems", maxProblems)})
	}
	return errors.Join(errs...)
}
