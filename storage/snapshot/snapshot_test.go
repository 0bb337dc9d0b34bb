package snapshot_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

func TestReferencesResolve(t *testing.T) {
	opened, err := store.OpenOrCreate(store.Directory{Path: t.TempDir()}, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	writer, err := opened.NewWriter(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	for _, hour := range []int{1, 12, 23} {
		taken := time.Date(2027, 3, 10, hour, 0, 0, 0, time.UTC)
		if err := writer.Commit(&store.Record{Dataset: "a@b", Time: taken, Tree: (&tree.Entry{Type: tree.Directory}).Encode()}); err != nil {
			t.Fatal(err)
		}
	}
	zone := time.FixedZone("", 2*3600)
	for text, want := range map[string]uint64{"a@b@1": 1, "a@b@latest": 3, "a@b@2027-03-10": 2, "a@b@2027-03-11": 3} {
		if got, err := snapshot.Resolve(opened, text, zone); err != nil || got.Number != want {
			t.Errorf("%s: %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]error{
		"a@b@4": snapshot.ErrNotFound, "a@b@2027-03-09": snapshot.ErrNotFound, "c@1": snapshot.ErrNotFound,
		"a@b": snapshot.ErrReference, "a@b@0": snapshot.ErrReference, "@1": snapshot.ErrReference, "a@2027-02-30": snapshot.ErrReference,
	} {
		if _, err := snapshot.Resolve(opened, text, zone); !errors.Is(err, want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestPathsAreRelativeToTheDatasetOrAbsolute(t *testing.T) {
	s := &snapshot.Snapshot{Record: &store.Record{Roots: []store.Root{{Path: "/srv/data"}}}}
	const outside = "!"
	for typed, want := range map[string]string{
		".": "", "a/../b/": "b", "/srv/data": "", "/srv/data/a": "a", "/srv/database": outside, "..": outside, "a/../../b": outside,
	} {
		if got, err := s.Relative(typed); (err != nil) != (want == outside) || err == nil && got != want {
			t.Errorf("%s: %q, %v", typed, got, err)
		}
	}
}

func FuzzReference(f *testing.F) {
	for _, text := range []string{"a@1", "a@b@latest", "a@2027-03-10"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if reference, err := snapshot.ParseReference(text); err == nil && (reference.Dataset == "" || !strings.HasPrefix(text, reference.Dataset+"@")) {
			t.Fatalf("%+v", reference)
		}
	})
}
