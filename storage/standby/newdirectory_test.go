package standby_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/standby"
	"github.com/holdfast/holdfast/storage/tree"
)

func directory(path string) []wire.Message {
	return []wire.Message{&wire.Make{Path: path, Entry: entry(tree.Directory, 0)}}
}

// filesBelow returns the text of each regular file at or below a path of the target.
func (y *yard) filesBelow(path string) map[string]string {
	files := map[string]string{}
	must(y.t, filepath.WalkDir(filepath.Join(y.target, path), func(location string, found fs.DirEntry, err error) error {
		if err != nil || !found.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(location)
		files[location[len(y.target)+1:]] = string(text)
		return err
	}))
	return files
}

func TestANewDirectoryEndsAsIfItsOperationsHadRunInOrder(t *testing.T) {
	whole := func(path, text string) []wire.Message { return file(wire.Whole, path, text) }
	begun := whole("new/sub/torn", "half")[:2]
	var many []wire.Message
	inMany := map[string]string{}
	for i := range 300 {
		path := fmt.Sprintf("new/%d", i)
		many, inMany[path+"/f"] = slices.Concat(many, directory(path), whole(path+"/f", path)), path
	}
	for name, test := range map[string]struct {
		// there are files that the target has, and its index does not know of.
		there    []string
		messages []wire.Message
		failures int
		want     map[string]string
	}{
		"all is well": {nil, slices.Concat(whole("new/a", "1"), whole("new/sub/b", "2")), 0, map[string]string{"new/a": "1", "new/sub/b": "2"}},
		"it is there already": {
			[]string{"new/a", "new/other"}, slices.Concat(whole("new/a", "1"), whole("new/sub/b", "2")), 0,
			map[string]string{"new/a": "1", "new/other": "there", "new/sub/b": "2"},
		},
		"a file is in its place": {[]string{"new"}, whole("new/sub/b", "2"), 0, map[string]string{"new/sub/b": "2"}},
		"a file is abandoned":    {nil, slices.Concat(begun, []wire.Message{&wire.Abandon{}}, whole("new/a", "1")), 1, map[string]string{"new/a": "1"}},
		"a digest is wrong":      {nil, slices.Concat(begun, []wire.Message{&wire.End{}}, whole("new/a", "1")), 1, map[string]string{"new/a": "1"}},
		"a name comes twice":     {nil, slices.Concat(whole("new/a", "1"), whole("new/a", "2")), 0, map[string]string{"new/a": "2"}},
		"a file replaces it":     {nil, slices.Concat(whole("new/sub", "1"), whole("new/sub/b", "2")), 1, map[string]string{"new/sub": "1"}},
		"it is removed half way": {
			nil, slices.Concat(whole("new/sub/a", "1"), []wire.Message{&wire.Remove{Path: "new/sub"}}, whole("new/sub/b", "2")), 0,
			map[string]string{"new/sub/b": "2"},
		},
		"a link leads out of it": {
			nil, slices.Concat([]wire.Message{&wire.Make{Path: "new/l", Entry: entry(tree.Symlink, 0)}}, whole("new/l/f", "bad")), 1, map[string]string{},
		},
		"there are very many": {nil, many, 0, inMany},
	} {
		t.Run(name, func(t *testing.T) {
			y := newYard(t)
			for _, path := range test.there {
				path = filepath.Join(y.target, path)
				must(t, os.MkdirAll(filepath.Dir(path), 0o700))
				must(t, os.WriteFile(path, []byte("there"), 0o600))
			}
			results, err := y.play(slices.Concat(directory("new"), directory("new/sub"), test.messages)...)
			must(t, err)
			if failed := slices.DeleteFunc(results, func(r wire.Result) bool { return r.Code == wire.Done }); len(failed) != test.failures {
				t.Errorf("these have failed: %+v", failed)
			}
			if difference := cmp.Diff(test.want, y.filesBelow("new")); difference != "" {
				t.Error(difference)
			}
			if left, err := os.ReadDir(filepath.Join(y.target, standby.PrivateName, "staging")); err != nil || len(left) > 0 {
				t.Errorf("staging has %v: %v", left, err)
			}
		})
	}
}
