package storage_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/meter"
	"github.com/holdfast/holdfast/storage/restore"
	"github.com/holdfast/holdfast/storage/store"
)

func TestEveryKindOfEntryAndMetadataComesBack(t *testing.T) {
	testbed.NeedRoot(t, "set owners and make devices")
	f := newFixture(t, files{"\xfe": "1", "\xff": "2", "a\nb": "3", "[": "4", "`": "5", "-x": "6", "dir/setuid": "7", "empty/": ""})
	netRaw := "\x01\x00\x00\x02\x00\x20" + strings.Repeat("\x00", 14)
	must(t, errors.Join(
		os.Chown(f.path("dir/setuid"), 1234, 5678), unix.Chmod(f.path("dir/setuid"), 0o4755),
		unix.Setxattr(f.path("dir/setuid"), "security.capability", []byte(netRaw), 0),
		os.Link(f.path("dir/setuid"), f.path("link")), os.Symlink("dir", f.path("symlink")), os.Lchown(f.path("symlink"), 1, 2),
		unix.Lsetxattr(f.path("symlink"), "trusted.note", []byte("x"), 0), unix.Setxattr(f.path("["), "user.empty", nil, 0),
		unix.Mkfifo(f.path("fifo"), 0o640), unix.Mknod(f.path("device"), unix.S_IFCHR|0o600, int(unix.Mkdev(240, 300))),
		unix.Setxattr(f.path("fifo"), trees.AccessACL, trees.ACL(7), 0), unix.Setxattr(f.path("dir"), trees.DefaultACL, trees.ACL(8), 0),
	))
	f.roundTrip()
}

// bytesRead counts what the process has read from any file.
func bytesRead(t *testing.T) int {
	t.Helper()
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		testbed.Unavailable(t, "needs the kernel's I/O accounting: %v", err)
	}
	count, err := strconv.Atoi(strings.Fields(string(text))[1])
	must(t, err)
	return count
}

func TestHolesAreNeitherReadNorWritten(t *testing.T) {
	f := newFixture(t, files{"all hole": "", "zeros": string(make([]byte, 1<<20))})
	writeAt(t, f.path("sparse"), trees.Noise(1, 4096), 5<<30)
	must(t, errors.Join(os.Truncate(f.path("sparse"), 10<<30), os.Truncate(f.path("all hole"), 1<<30)))
	for i := range int64(1500) { // more extents than one list holds
		writeAt(t, f.path("comb"), []byte{1}, i*8192)
	}
	before := bytesRead(t)
	if f.roundTrip(); bytesRead(t)-before > 64<<20 {
		t.Errorf("read %d MiB", (bytesRead(t)-before)>>20)
	}
}

func TestDepthIsLimitedByNeitherPathsNorDescriptors(t *testing.T) {
	f := newFixture(t, nil)
	fd, err := unix.Open(f.dir, unix.O_DIRECTORY, 0)
	must(t, err)
	for range 400 {
		name := strings.Repeat("d", 30)
		must(t, errors.Join(unix.Mkdirat(fd, name, 0o755), unix.Mknodat(fd, "z", unix.S_IFREG|0o600, 0), unix.Linkat(fd, "z", fd, name+"/link", 0)))
		below, err := unix.Openat(fd, name, unix.O_DIRECTORY, 0)
		must(t, errors.Join(err, unix.Close(fd)))
		fd = below
	}
	must(t, unix.Close(fd))
	target, doomed, empty := f.target(), f.target(), newFixture(t, nil)

	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	func() {
		must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 100, Max: limit.Max}))
		defer func() { must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
		taken := f.backup()
		f.wantNotices()
		f.restore(taken, mirror(target))
		f.restore(taken, mirror(doomed))
		empty.restore(empty.backup(), mirror(doomed))
	}()
	trees.Require(t, trees.Describe(t, f.dir), target)
	wantTree(t, doomed)
}

func TestExtremeTimesAreKeptOrReported(t *testing.T) {
	disk := testbed.Mount(t, testbed.Tmpfs, 1<<20)
	f := newFixtureAt(t, filepath.Join(disk.Dir, "data"), nil)
	for name, mtime := range map[string]unix.Timespec{
		"1969": {Sec: -1, Nsec: 999_999_999}, "epoch": {}, "2300": {Sec: 10_413_792_000, Nsec: 1}, "first": {Sec: math.MinInt64}, "last": {Sec: math.MaxInt64},
	} {
		trees.Write(t, f.dir, files{name: name})
		setMtime(t, f.path(name), mtime)
	}
	taken, target := f.backup(), filepath.Join(disk.Dir, "target")
	f.restore(taken, restore.Request{Target: target})
	trees.Require(t, trees.Describe(t, f.dir), target)
	f.restore(taken, restore.Request{Target: testbed.Mount(t, testbed.Ext4, 32<<20).Dir}, "first", "last")
}

func TestNothingInheritsTheTargetsDefaultACL(t *testing.T) {
	f := newFixture(t, files{"a": "a", "dir/sub/b": "b"})
	must(t, unix.Mkfifo(f.path("fifo"), 0o600))
	taken := f.backup()
	for _, present := range []files{nil, {"dir/": ""}} {
		target := f.target()
		must(t, unix.Setxattr(filepath.Dir(target), trees.DefaultACL, trees.ACL(7), 0))
		trees.Write(t, target, present)
		f.restore(taken, mirror(target))
		trees.Require(t, trees.Describe(t, f.dir), target)
	}
}

func TestLinksInTheTargetAreNotFollowed(t *testing.T) {
	f := newFixture(t, files{"dir/a": "new", "file": "new", "linked": "new"})
	taken := f.backup()
	for _, paths := range [][]string{nil, {"dir/a", "file", "linked"}} {
		outside, target := t.TempDir(), t.TempDir()
		trees.Write(t, outside, files{"a": "precious", "b": "precious"})
		must(t, errors.Join(
			os.Symlink(outside, target+"/dir"), os.Symlink(outside+"/a", target+"/file"),
			os.Symlink(outside, target+"/extra"), os.Link(outside+"/b", target+"/linked"),
		))
		want := trees.Describe(t, outside)
		f.restore(taken, restore.Request{Target: target, Paths: paths, Overwrite: true, Delete: true})
		trees.Require(t, want, outside)
		trees.Require(t, trees.Describe(t, f.path("dir")), target+"/dir")
	}
}

func TestAnOccupiedTargetNeedsOverwrite(t *testing.T) {
	f := newFixture(t, files{"a": "a"})
	taken, target := f.backup(), t.TempDir()
	trees.Write(t, target, files{"mine": ""})
	if _, err := f.tryRestore(taken, restore.Request{Target: target}); !errors.Is(err, restore.ErrNotEmpty) {
		t.Fatal(err)
	}
	wantTree(t, target, "mine")
	f.restore(taken, restore.Request{Target: target, Overwrite: true})
	wantTree(t, target, "a", "mine")
}

func TestDeleteInOneDirectoryLeavesItsSiblings(t *testing.T) {
	f := newFixture(t, files{"top/one/a": "a", "top/two/b": "b"})
	taken := f.backup()
	trees.Write(t, f.dir, files{"extra": "", "top/extra": "", "top/one/extra": "", "top/two/b": "edited", "top/two/extra": ""})
	want := trees.Describe(t, f.path("top/two"))
	f.restore(taken, restore.Request{Target: f.dir, Paths: []string{"top/one"}, Overwrite: true, Delete: true})
	wantTree(t, f.dir, "extra", "top", "top/extra", "top/one", "top/one/a", "top/two", "top/two/b", "top/two/extra")
	trees.Require(t, want, f.path("top/two"))
}

func TestADirectoryInAFilesPlaceKeepsWhatMayNotBeDeleted(t *testing.T) {
	f := newFixture(t, files{"a": "a"})
	f.source.Excludes = []string{"*.tmp"}
	taken := f.backup()
	for _, mayDelete := range []bool{false, true} {
		request := restore.Request{Target: t.TempDir(), Overwrite: true, Delete: mayDelete}
		trees.Write(t, request.Target, files{"a/work.tmp": ""})
		if actions := f.preview(taken, request); len(actions) > 0 {
			t.Errorf("a dry run would %v", actions)
		}
		f.wantNotices("a")
		f.restore(taken, request, "a")
		wantTree(t, request.Target, "a", "a/work.tmp")
	}
}

func TestAnOrdinaryUserRestoresOverReadOnlyDirectories(t *testing.T) {
	unprivileged(t)
	f := newFixture(t, files{"dir/a": "a"})
	must(t, unix.Setxattr(f.path("dir/a"), "user.note", []byte("x"), 0))
	chmod(t, f.path("dir/a"), 0o400)
	chmod(t, f.path("dir"), 0o500)
	taken, want := f.backup(), trees.Describe(t, f.dir)
	trees.Write(t, f.dir, files{"extra/b": ""})
	chmod(t, f.path("extra"), 0o500)
	f.restore(taken, mirror(f.dir))
	trees.Require(t, want, f.dir)
}

func TestAnInterruptedRestoreIsFinishedByTheNext(t *testing.T) {
	f := newFixture(t, files{"a/b": "b", "a/large": noise(5 << 20), "c/d": "d"})
	taken, target := f.backup(), f.target()
	f.read(func(objects *store.Reader) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		options := restore.Options{Workers: 1, Meter: meter.New(func(reading meter.Reading) {
			if reading.Bytes > 1<<20 {
				cancel()
			}
		})}
		if _, err := restore.Run(ctx, objects, taken, restore.Request{Target: target}, options); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	})
	wantTree(t, target, "a", "a/b")
	f.restore(taken, restore.Request{Target: target, Overwrite: true})
	trees.Require(t, trees.Describe(t, f.dir), target)
}

func TestAFullTargetKeepsItsOldFile(t *testing.T) {
	f := newFixture(t, files{"a": noise(2 << 20)})
	target := testbed.Mount(t, testbed.Tmpfs, 1<<20).Dir
	trees.Write(t, target, files{"a": "old"})
	want := trees.Describe(t, target)["a"]
	if _, err := f.tryRestore(f.backup(), mirror(target)); !errors.Is(err, unix.ENOSPC) || trees.Describe(t, target)["a"] != want {
		t.Error(err)
	}
	wantTree(t, target, "a")
}

func TestAVolumeInsideTheTargetIsSyncedAlthoughItsTopIsNotExact(t *testing.T) {
	f := newFixtureAt(t, testbed.Mount(t, testbed.Tmpfs, 1<<20).Dir+"/data", files{"volume/file": "text"})
	setMtime(t, f.path("volume"), unix.Timespec{Sec: 1 << 40}) // later than ext4 can hold
	target := f.target()
	must(t, os.MkdirAll(target+"/volume", 0o755))
	disk := testbed.MountAt(t, testbed.Ext4, 16<<20, target+"/volume")
	f.restore(f.backup(), restore.Request{Target: target, Overwrite: true}, "volume")
	disk.PowerCut()
	if text, err := os.ReadFile(target + "/volume/file"); string(text) != "text" {
		t.Errorf("the file has %q: %v", text, err)
	}
}

func TestABackupAndARestoreSurviveAPowerCut(t *testing.T) {
	disk := testbed.Mount(t, testbed.Ext4, 64<<20)
	f := newFixture(t, files{"a": "a", "dir/b": noise(1 << 20)})
	f.backend.Path, f.cache, f.options.Workers = disk.Dir+"/new/store", disk.Dir+"/cache", 1
	taken := f.backup()
	disk.PowerCut()
	if _, err := f.open().Record("data", 1); err != nil {
		t.Fatal(err)
	}
	f.restore(taken, restore.Request{Target: disk.Dir + "/target"})
	disk.PowerCut()
	trees.Require(t, trees.Describe(t, f.dir), disk.Dir+"/target")
}
