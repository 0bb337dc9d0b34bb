package store

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/simulations/trees"
)

func mustOpen(t *testing.T, backend Backend) *Store {
	t.Helper()
	s, err := Open(backend, Options{})
	must(t, err)
	return s
}

func TestNothingIsDeletedAfterALookupHasFailed(t *testing.T) {
	backend := inMemory()
	mustCommit(t, backend, "", "one", []byte("live"))
	c, err := mustOpen(t, backend).NewCollector(t.Context())
	must(t, err)
	defer c.Close()
	must(t, c.index.segments[0].file.Close())
	c.Mark(Content, idOf([]byte("live")))
	if deleted, err := c.Delete(t.Context(), t.Context(), []PackID{c.Packs()[0].ID}, func() error { return nil }); err == nil {
		t.Fatalf("deleted %v", deleted)
	}
	readBack(t, backend, "")
}

func TestHoldsOfBothKindsAreDurableAndStopForgetting(t *testing.T) {
	disk := vfs.NewCrashableMem()
	backend := Directory{Path: "/store", FS: disk}
	mustCommit(t, backend, "", "one", []byte("a"))
	mustCommit(t, backend, "", "two", []byte("b"))
	afterPowerCut := func() *Store {
		disk = disk.CrashClone(vfs.CrashCloneCfg{})
		backend.FS = disk
		return mustOpen(t, backend)
	}
	want := []Hold{{Number: 1, Reason: "audit"}, {Number: 1, Guard: true}, {Number: 2, Guard: true}}
	for _, hold := range append(want, Hold{Number: 1, Reason: "later"}) {
		must(t, afterPowerCut().Hold("data", hold))
	}
	holds, err := afterPowerCut().Holds("data")
	if err != nil || !slices.EqualFunc(holds, want, func(a, b Hold) bool { return a.Number == b.Number && a.Guard == b.Guard && a.Reason == b.Reason }) {
		t.Fatalf("holds: %+v, %v", holds, err)
	}
	for _, number := range []uint64{1, 2} {
		if err := afterPowerCut().Forget("data", []uint64{number}); !errors.Is(err, ErrHeld) {
			t.Fatalf("forgetting %d: %v", number, err)
		}
		must(t, afterPowerCut().Release("data", number))
		must(t, afterPowerCut().Forget("data", []uint64{number}))
	}
	if afterPowerCut(); len(readBack(t, backend, "")) > 0 {
		t.Fatal("a forgotten snapshot came back")
	}
}

func TestANumberStaysTakenWhenItsRecordWasAllThatSaidSo(t *testing.T) {
	backend := inMemory()
	mustCommit(t, backend, "", "one", []byte("a"))
	must(t, backend.Delete(numberedFile(datasetsDir, dataKey, 1)))
	must(t, mustOpen(t, backend).Forget("data", []uint64{1}))
	if next := mustCommit(t, backend, "", "two", []byte("a")); next.Number != 2 {
		t.Fatalf("the next snapshot is %s", next.Name())
	}
}

func TestAMisplacedDatasetFileDoesNotHideItsSnapshots(t *testing.T) {
	backend := inMemory()
	mustCommit(t, backend, "", "one", []byte("a"))
	must(t, putDocument(files{Backend: backend}, numberedFile(datasetsDir, dataKey, 2), kindDataset, Dataset{Name: "other"}))
	if datasets, err := mustOpen(t, backend).Datasets(); err != nil || datasets[0].Name != "data" || datasets[0].Fault == nil {
		t.Fatalf("%+v, %v", datasets, err)
	}
}

// cramped has room for no reserve over a size.
type cramped struct {
	Backend
	reserveMax int
}

func (c cramped) Put(name string, parts ...[]byte) error {
	if name == reserveFile && len(parts[1]) > c.reserveMax {
		return ErrFull
	}
	return c.Backend.Put(name, parts...)
}

func TestTheReserveGrowsWithManySmallBackupsAsFarAsThereIsRoom(t *testing.T) {
	backend := cramped{inMemory(), 3 * reserveSizeMin}
	for i := range 12 {
		mustCommit(t, backend, "", string(rune('a'+i)), trees.Noise(uint64(i), reserveShare*reserveSizeMin))
	}
	if size, err := backend.Size(reserveFile); err != nil || size < int64(backend.reserveMax/2) {
		t.Fatalf("the reserve has %d bytes: %v", size, err)
	}
}

// weighed counts how often a pack's size is asked for.
type weighed struct {
	Backend
	packs *int
}

func (w weighed) Size(name string) (int64, error) {
	if strings.HasPrefix(name, packsDir) {
		*w.packs++
	}
	return w.Backend.Size(name)
}

func TestBackupsSmallerThanTheReserveGrowItWithoutEachWeighingTheStore(t *testing.T) {
	const backups = 5 * weighEveryPacks
	backend, cache := weighed{inMemory(), new(int)}, t.TempDir()
	for i := range backups {
		mustCommit(t, backend, cache, strconv.Itoa(i), trees.Noise(uint64(i), reserveSizeMin/2))
	}
	if size, err := backend.Size(reserveFile); err != nil || size < 2*reserveSizeMin {
		t.Errorf("the reserve has %d bytes: %v", size, err)
	}
	if *backend.packs > 10*backups {
		t.Errorf("%d backups asked for the size of a pack %d times", backups, *backend.packs)
	}
}
