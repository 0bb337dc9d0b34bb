package events

import (
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// removalFirst is a disk that notes what a power cut would leave, had only the removal of a marker reached it.
type removalFirst struct {
	*vfs.MemFS
	left []*vfs.MemFS
}

func (d *removalFirst) Remove(name string) error {
	if strings.HasPrefix(d.PathBase(name), "marker.") {
		left := d.CrashClone(vfs.CrashCloneCfg{})
		_ = left.Remove(name) // its own name may never have been synced
		d.left = append(d.left, left)
	}
	return d.MemFS.Remove(name)
}

func TestAPowerCutWhileAMarkerMovesKeepsTheJournal(t *testing.T) {
	disk := &removalFirst{MemFS: vfs.NewCrashableMem()}
	reopen := func(on vfs.FS) string {
		journal, err := Open("journal", Options{FS: on})
		check(t, err)
		check(t, journal.Close())
		return journal.ID().String()
	}
	id := reopen(disk.MemFS)
	reopen(disk.MemFS) // which moves the id from the log to a table
	if reopen(disk); len(disk.left) == 0 {
		t.Fatal("opening has moved no marker")
	}
	for _, left := range disk.left {
		if found := reopen(left); found != id {
			t.Errorf("journal %s has become the new journal %s", id, found)
		}
	}
}
