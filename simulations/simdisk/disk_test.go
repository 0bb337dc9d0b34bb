package simdisk

import (
	"errors"
	"io"
	"maps"
	"slices"
	"syscall"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, d *Disk, name string) string {
	t.Helper()
	opened, err := d.Open(name)
	if err != nil {
		return "missing"
	}
	data, err := io.ReadAll(opened)
	must(t, err)
	return string(data)
}

func outcomes(t *testing.T, d *Disk, name string) []string {
	seen := map[string]bool{}
	for luck := range uint64(200) {
		seen[contents(t, d.PowerCut(luck), name)] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestPowerCutKeepsOnlyWhatWasSyncedForCertain(t *testing.T) {
	d := New(Options{CapacityBytes: 1 << 20})
	created, err := d.Create("/a", "")
	root, rootErr := d.OpenDir("/")
	must(t, err, rootErr)
	_, err = created.Write([]byte("old"))
	must(t, err, created.Sync())
	if got := outcomes(t, d, "/a"); !slices.Equal(got, []string{"missing", "old"}) {
		t.Errorf("before its directory is synced: %q", got)
	}
	_, err = created.Write([]byte("1234"))
	must(t, err, root.Sync())
	killed := d.Copy()
	must(t, created.Sync())
	if got := outcomes(t, killed, "/a"); !slices.Equal(got, []string{"old", "old1", "old12", "old123", "old1234"}) {
		t.Errorf("with an unsynced tail: %q", got)
	}
	if got := contents(t, killed, "/a"); got != "old1234" {
		t.Errorf("after a kill: %q", got)
	}
	must(t, d.Remove("/a"))
	if got := outcomes(t, d, "/a"); !slices.Equal(got, []string{"missing", "old1234"}) {
		t.Errorf("after an unsynced removal: %q", got)
	}
}

func TestFullDiskRefusesGrowthUntilSomethingIsRemoved(t *testing.T) {
	d := New(Options{CapacityBytes: BlockBytes})
	write := func(name string) error {
		created, err := d.Create(name, "")
		must(t, err)
		_, err = created.Write([]byte("x"))
		return err
	}
	must(t, write("/a"))
	if err := write("/b"); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v", err)
	}
	must(t, d.Remove("/a"), write("/b"))
}
