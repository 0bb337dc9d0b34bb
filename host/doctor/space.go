package doctor

import (
	"context"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/storage/store"
)

const (
	// stateRoomMin leaves the journal its reserve, and room to compact.
	stateRoomMin = 64 << 20
	// Below either of these shares of a disk, it is worth a warning.
	lowSpacePercent  = 10
	lowInodesPercent = 2
)

func (e *examination) checkSpace(context.Context) {
	const prune = `free some space on it, or keep fewer snapshots and run "holdfast prune"`
	e.checkRoom("the store", e.settings.Store, e.settings.MinFree, prune)
	if !sameFileSystem(e.settings.State, e.settings.Store) {
		e.checkRoom("the state", e.settings.State, new(config.Size(stateRoomMin)), "free some space on it")
	}
	for _, vault := range e.settings.Vaults {
		// Where a disk is away, its directory would be measured on another.
		if _, err := os.Stat(vault.Path); err == nil {
			e.checkRoom("vault "+vault.Name, vault.Path, vault.MinFree, "free some space on it, or give the vault a smaller keep")
		}
	}
	for _, replica := range e.settings.Replicas {
		e.checkRoom("the replica of "+replica.Dataset, replica.Path, e.settings.MinFree, "free some space on it")
	}
	for _, d := range e.datasets() {
		for _, path := range d.Paths {
			if *d.Content == config.ContentFull && len(d.Vaults) == 0 && sameFileSystem(path, e.settings.Store) {
				e.warn("put the store on another disk, or give the dataset a vault",
					"dataset %q and its only snapshots are on one file system, and are lost together", d.Name)
				break
			}
		}
	}
}

func (e *examination) checkRoom(what, path string, minFree *config.Size, fix string) {
	if !filepath.IsAbs(path) {
		return
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(nearestExisting(path), &disk); err != nil {
		e.fail("check that its disk is mounted, and sound", "%s in %s cannot be measured: %v", what, path, err)
		return
	}
	free, total := disk.Bavail*uint64(disk.Frsize), disk.Blocks*uint64(disk.Frsize)
	var configured *uint64
	if minFree != nil {
		configured = new(uint64(*minFree))
	}
	floor := store.MinFreeOn(total, configured)
	switch {
	case total == 0:
		e.add(Skipped, "watch its space by other means", "the file system of %s does not say how much space it has", path)
	case free <= floor:
		e.fail(fix, "the disk of %s (%s) has %s free, and writing stops at %s", what, path, humanize.IBytes(free), humanize.IBytes(floor))
	case disk.Files > 0 && disk.Ffree < disk.Files/100*lowInodesPercent:
		e.warn("remove some files from it", "the disk of %s (%s) has only %d inodes left", what, path, disk.Ffree)
	case free-floor < total/100*lowSpacePercent:
		e.warn(fix, "the disk of %s (%s) has only %s free, of %s", what, path, humanize.IBytes(free), humanize.IBytes(total))
	default:
		e.ok("the disk of %s (%s) has %s free, of %s", what, path, humanize.IBytes(free), humanize.IBytes(total))
	}
}

func sameFileSystem(a, b string) bool {
	var first, second unix.Stat_t
	return filepath.IsAbs(a) && filepath.IsAbs(b) &&
		unix.Stat(nearestExisting(a), &first) == nil && unix.Stat(nearestExisting(b), &second) == nil && first.Dev == second.Dev
}
