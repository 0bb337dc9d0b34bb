package census

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
)

func TestEachEntryComesOnceButForThoseLeftOutAndThoseBehindALink(t *testing.T) {
	base := t.TempDir()
	top, want := filepath.Join(base, "top"), []string{"a", "b", "link"}
	err := errors.Join(os.MkdirAll(top+"/a/b", 0o700), os.MkdirAll(top+"/a/out/below", 0o700),
		os.Symlink("a", top+"/link"), os.Symlink("top", base+"/way"))
	for i := range batchSize + 1 {
		want = append(want, strconv.Itoa(i))
		err = errors.Join(err, os.WriteFile(top+"/a/b/"+strconv.Itoa(i), nil, 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for entry := range Below(base+"/way", func(directory string) bool { return directory == "a/out" }) {
		got = append(got, entry.Name())
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	for entry := range Below(base+"/missing", nil) {
		t.Errorf("a missing directory has %s", entry.Name())
	}
}
