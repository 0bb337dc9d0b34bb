package search

import (
	"bytes"
	"testing"

	"github.com/holdfast/holdfast/storage/names"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

// The cache may rule out whatever lacks the needle, so whatever matches must have it.
func FuzzCompile(f *testing.F) {
	for _, text := range []string{"k", "*.[ch]", `a\*b`, "/srv/**/é?", "(?i)ſ+|x", "^/srv/d", "\xc3", "[[:alpha:]-]", "[!]"} {
		f.Add(text, "\u212a/a*b/Sé\xc3.c")
	}
	in := &snapshot.Snapshot{Record: &store.Record{Roots: []store.Root{{Path: "/srv/data"}}}}
	f.Fuzz(func(t *testing.T, text, path string) {
		if bytes.ContainsFunc([]byte(text+path), func(r rune) bool { return r >= strayBytes }) || path == "" {
			t.Skip()
		}
		for _, how := range []Syntax{Auto, Substring, Glob, Regex} {
			for _, letters := range []Case{Smart, Sensitive, Insensitive} {
				p, err := Compile(text, how, letters)
				if err == nil && p.matches(in, nil, path, true) && !bytes.Contains(names.Fold(nil, path), p.needle(in)) {
					t.Fatalf("as %q, case %q, it matches without the needle %q", how, letters, p.needle(in))
				}
			}
		}
	})
}
