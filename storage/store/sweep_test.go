package store

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// beforeLink has something happen just before a file is given its name.
type beforeLink struct {
	vfs.FS
	happen func()
}

func (b beforeLink) Link(from, to string) error {
	b.happen()
	return b.FS.Link(from, to)
}

func TestAWriterWithoutTheLockOutlastsASweep(t *testing.T) {
	plain, sweeps := Directory{Path: t.TempDir()}, 0
	writer := Directory{Path: plain.Path, FS: beforeLink{plain.fs(), func() {
		if sweeps++; sweeps <= 2 {
			lock, err := plain.Lock(t.Context(), false)
			must(t, err)
			must(t, lock.Close())
		}
	}}}
	must(t, writer.Put("datasets/small", []byte("whole")))
	if size, err := plain.Size("datasets/small"); size != int64(len("whole")) {
		t.Errorf("it has %d bytes: %v", size, err)
	}
}
