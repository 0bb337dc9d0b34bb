package storage_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/view"
	"github.com/holdfast/holdfast/storage/volume"
)

func TestABackupWithoutAWindowReadsASnapshotAndLeavesNoTrace(t *testing.T) {
	for _, dir := range []string{"", "srv/data"} {
		v := newViewed(t, testbed.Btrfs, dir, files{"a": "a", "dir/b": "b"})
		before := trees.Describe(t, v.disk.Dir)
		v.exact(store.ConsistencyCrash)
		trees.Require(t, before, v.disk.Dir)
		v.afterWindow = func() { must(t, os.RemoveAll(v.path("dir"))) }
		if taken := v.exact(store.ConsistencyCrash); taken.Roots[0].Driver != "btrfs" {
			t.Errorf("the record names the driver %q", taken.Roots[0].Driver)
		}
		v.wantNoViews()
	}
}

func TestDirectoriesOfOneSubvolumeShareOneSnapshot(t *testing.T) {
	v := newViewed(t, testbed.Btrfs, "tables", files{"a": "a", "../logs/b": "b"})
	link := filepath.Join(v.home, "journal")
	must(t, os.Symlink(v.path("../logs"), link))
	v.source.Paths = append(v.source.Paths, link)
	v.afterWindow = func() {
		if count := v.snapshots(); count != 1 {
			t.Errorf("there are %d snapshots", count)
		}
	}
	taken := v.capture()
	if v.wantPaths(taken, "journal", "journal/b", "tables", "tables/a"); taken.Consistency != store.ConsistencyCrash {
		t.Error(taken.Consistency)
	}
}

func TestNestedSubvolumesAreFrozenToo(t *testing.T) {
	v := newViewed(t, testbed.Btrfs, "data", files{"a": "a"})
	v.subvolume("dir/one", files{"b": "b"})
	v.subvolume("dir/one/t\xffo", files{"c": "c"})
	v.subvolume("../beside", nil)
	v.afterWindow = func() {
		trees.Write(t, v.dir, files{"a": "late", "dir/one/b": "late", "dir/one/t\xffo/c": "late"})
		if count := v.snapshots(); count != 3 {
			t.Errorf("there are %d snapshots", count)
		}
	}
	v.exact(store.ConsistencyNone) // each is of another instant
	v.wantNoViews()

	v.need.Atomic = []string{v.path("dir")}
	v.wantFailure("several volumes")
	v.need.Atomic = []string{v.path("dir/one/t\xffo")}
	v.plan()

	v.need.Atomic, v.source.Excludes = nil, []string{"one/"}
	if taken := v.capture(); taken.Consistency != store.ConsistencyCrash {
		t.Error("an excluded subvolume counts")
	}
	v.source.Excludes, v.source.OneFileSystem = nil, true
	taken := v.capture()
	if v.wantPaths(taken, "a", "dir", "dir/one"); taken.Consistency != store.ConsistencyCrash || !v.listing(taken)["dir/one"].Has(tree.ContentAbsent) {
		t.Error("a subvolume that is not entered counts, or passes for empty")
	}
}

func TestASubvolumeThatComesAfterThePlanDoesNotPassForEmpty(t *testing.T) {
	v := newViewed(t, testbed.Btrfs, "data", files{"a": "a"})
	v.beforeWindow = func() { v.subvolume("new", files{"b": "b"}) }
	taken := v.capture()
	if v.wantNotices("new"); taken.Unreadable != 1 {
		t.Errorf("%d are unreadable", taken.Unreadable)
	}
	plan := v.plan()
	testbed.MountAt(t, testbed.Tmpfs, 1<<20, v.path("mounted"))
	trees.Write(t, v.dir, files{"mounted/c": "c"})
	taken, err := v.tryPlan(plan)
	must(t, err)
	v.wantNotices(".")
	v.wantContent(taken, "mounted/c", "c")
}

func TestMountsInsideASubvolumeAreRead(t *testing.T) {
	v := newViewed(t, testbed.Btrfs, "data", files{"memory/hidden": "h", "hosts": "hidden", "proc/": "", "../elsewhere": "mounted"})
	memory := testbed.MountAt(t, testbed.Tmpfs, 1<<20, v.path("memory"))
	testbed.MountAt(t, testbed.Btrfs, 128<<20, v.path("second"))
	trees.Write(t, v.dir, files{"memory/a": "a", "second/b": "b"})
	must(t, errors.Join(unix.Mount(v.path("../elsewhere"), v.path("hosts"), "", unix.MS_BIND, ""), unix.Mount("proc", v.path("proc"), "proc", 0, "")))
	t.Cleanup(func() {
		must(t, errors.Join(unix.Unmount(v.path("hosts"), unix.MNT_DETACH), unix.Unmount(v.path("proc"), unix.MNT_DETACH)))
	})
	for _, v.need.Window = range []bool{false, true} {
		v.afterWindow = func() { trees.Write(t, v.dir, files{"second/late": ""}) }
		taken := v.capture()
		must(t, os.Remove(v.path("second/late")))
		v.wantNotices()
		v.wantPaths(taken, "hosts", "memory", "memory/a", "proc", "second", "second/b")
		v.wantContent(taken, "hosts", "mounted")
	}
	memory.Unmount()
	if v.wantContent(v.capture(), "memory/a", "a"); !errors.Is(v.notices["memory"], scan.ErrUnmounted) {
		t.Error(v.notices)
	}
}

func TestHoldfastsOwnDirectoriesAreLeftOutOfAView(t *testing.T) {
	v := newViewed(t, testbed.Btrfs, "", files{"a": "a", "state/journal": "j", "dir/" + volume.ViewsName + "/another": "x"})
	v.subvolume("store", nil)
	v.backend.Path, v.settings.State, v.keep = v.path("store"), v.path("state"), true
	v.options.Skip = []string{v.backend.Path, v.settings.State}
	for range 2 {
		taken := v.capture()
		if v.wantPaths(taken, "a", "dir"); taken.Consistency != store.ConsistencyCrash {
			t.Error("the store's subvolume counts")
		}
	}
	if _, err := os.Lstat(v.path(volume.ViewsName)); err == nil {
		t.Error("views are kept among the user's files, although the state is on their file system")
	}
}

func TestAutoDoesWithoutASnapshotWhereItMust(t *testing.T) {
	for why, spoil := range map[string]func(*testing.T, *viewed){
		"read-only":   func(_ *testing.T, v *viewed) { v.disk.ReadOnly() },
		"nearly full": func(_ *testing.T, v *viewed) { v.disk.Fill() },
		"need root": func(t *testing.T, v *viewed) {
			must(t, errors.Join(os.Chown(v.home, testbed.Nobody, testbed.Nobody), os.Chown(v.disk.Dir, testbed.Nobody, testbed.Nobody)))
			unprivileged(t)
		},
		"no directory on it": func(t *testing.T, v *viewed) {
			must(t, os.Symlink("data", filepath.Join(v.disk.Dir, volume.ViewsName)))
		},
		"only a part": func(t *testing.T, v *viewed) {
			must(t, unix.Mount(v.dir, v.dir, "", unix.MS_BIND, ""))
			t.Cleanup(func() { must(t, unix.Unmount(v.dir, unix.MNT_DETACH)) })
		},
		"swap file": func(t *testing.T, v *viewed) {
			swap := filepath.Join(v.disk.Dir, "swap file")
			v.run("btrfs", "filesystem", "mkswapfile", "--size", "1M", swap)
			if _, err := os.Stat("/proc/swaps"); err != nil {
				t.Skip("this kernel has no swap")
			}
			v.run("swapon", swap)
			t.Cleanup(func() { v.run("swapoff", swap) })
		},
	} {
		t.Run(why, func(t *testing.T) {
			v := viewing(newFixtureAt(t, testbed.OpenDir(t), nil))
			v.disk = testbed.Mount(t, testbed.Btrfs, 128<<20)
			v.dir = filepath.Join(v.disk.Dir, "data")
			v.source.Paths = []string{v.dir}
			trees.Write(t, v.dir, files{"a": "a"})
			spoil(t, v)
			v.wantDriver("direct", why)
			for _, v.need.Window = range []bool{false, true} {
				v.wantContent(v.capture(), "a", "a")
			}
			v.need.Atomic = []string{v.dir}
			if v.wantFailure(why); why != "nearly full" {
				v.settings.Driver, v.need.Atomic = view.Btrfs, nil
				v.wantFailure(why)
			}
		})
	}
}

func TestASnapshotThatFailsIsDoneWithoutOnlyIfNothingReliesOnIt(t *testing.T) {
	v := newViewed(t, testbed.Btrfs, "data", files{"a": "a"})
	spoil := func() {
		must(t, os.Mkdir(filepath.Join(v.disk.Dir, volume.ViewsName, fmt.Sprintf("btrfs-job-%d/0", v.jobs)), 0o700))
	}
	v.beforeWindow = spoil
	taken := v.capture()
	if v.wantNotices("."); taken.Consistency != store.ConsistencyNone || taken.Roots[0].Driver != "direct" {
		t.Errorf("a live read is recorded as %s, by %s", taken.Consistency, taken.Roots[0].Driver)
	}
	v.beforeWindow, v.need.Window = spoil, true
	v.wantFailure("take a btrfs snapshot")
	v.wantNoViews()
}

func TestAnOrdinaryUserGetsSnapshotsWhereTheMountAllowsIt(t *testing.T) {
	v := newViewed(t, testbed.Btrfs, "", nil)
	v.run("mount", "-o", "remount,user_subvol_rm_allowed", v.disk.Dir)
	v.subvolume("home", files{"a": "a"})
	v.subvolume("home/nested", files{"b": "b"})
	v.dir = v.path("home")
	v.source.Paths, v.keep = []string{v.dir}, true
	v.run("chown", "-R", fmt.Sprintf("%d:%[1]d", testbed.Nobody), v.dir, v.home)
	t.Run("as the user", func(t *testing.T) {
		unprivileged(t)
		v.wantDriver("btrfs", "")
		v.wantPaths(v.capture(), "a", "nested", "nested/b")
		must(t, view.Trim(t.Context(), v.home, "data", 0, nil, nil))
	})
	v.wantNoViews()
}

func TestNoCrashLeaksAView(t *testing.T) {
	for _, driver := range []view.Driver{view.Btrfs, view.Exec} {
		v := newViewed(t, testbed.Btrfs, "data", files{"a": "a"})
		v.subvolume("nested", nil)
		v.use(driver)
		for reached := range 4 {
			a, ctx := v.begin(v.plan()), t.Context()
			steps := []func() error{
				func() error { return a.Prepare(ctx) }, func() error { return a.Freeze(ctx) }, func() error { _, err := a.Read(ctx); return err },
			}
			for _, step := range steps[:reached] {
				must(t, step())
			}
			a.crash()
			if reached == len(steps) { // the job begins again, and meets its own views
				v.jobs--
				v.capture()
			}
			for range 2 {
				must(t, view.Remove(ctx, a.plan, a.id, runCommand))
				v.wantNoViews()
			}
		}
	}
}

func TestTheNextBackupSweepsAwayViewsThatNoJobRemembers(t *testing.T) {
	v := newViewed(t, testbed.Btrfs, "data", files{"a": "a"})
	running := v.begin(v.plan())
	must(t, errors.Join(running.Prepare(t.Context()), running.Freeze(t.Context())))
	dirs, err := view.Expose(t.Context(), running.plan, "../lent", nil, v.source)
	must(t, err)
	if v.capture(); v.snapshots() != 2 {
		t.Fatal("a view that is in use was swept")
	}
	trees.Require(t, trees.Describe(t, v.dir), dirs[0])
	must(t, view.Remove(t.Context(), running.plan, "../lent", nil))
	running.crash()
	v.capture()
	v.wantNoViews()

	v.settings.Driver = view.Direct
	if _, err := view.Expose(t.Context(), v.plan(), "lent", nil, v.source); err == nil || !strings.Contains(err.Error(), "btrfs or exec") {
		t.Errorf("exposing live files: %v", err)
	}
}

// The flush that btrfs makes for a snapshot can pass over a small file that is being rewritten, such as PostgreSQL's
// pg_xact. Without a sync of our own, a few snapshots in a hundred lack writes that had returned before they began.
func TestASnapshotHasEveryWriteThatCameBeforeIt(t *testing.T) {
	const fileCount, fileBytes, rounds = 32, 8192, 60
	v := newViewed(t, testbed.Btrfs, "data", files{"idle": ""})
	v.need.Window = true
	var (
		latest  [fileCount]atomic.Uint64
		writing sync.WaitGroup
	)
	write := func(count uint64) error {
		file, err := os.OpenFile(v.path(fmt.Sprint(count%fileCount)), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(file, "%0*d", fileBytes, count)
		latest[count%fileCount].Store(count)
		return errors.Join(err, file.Close())
	}
	for count := range uint64(fileCount) {
		must(t, write(count))
	}
	ctx, stop := context.WithCancel(t.Context())
	defer writing.Wait()
	defer stop()
	writing.Go(func() {
		for count := uint64(fileCount); ctx.Err() == nil; count++ {
			if err := write(count); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range rounds {
		var before [fileCount]uint64
		v.beforeWindow = func() {
			for i := range before {
				before[i] = latest[i].Load()
			}
		}
		taken := v.capture()
		for i, want := range before {
			if got := v.content(taken, fmt.Sprint(i)); got < fmt.Sprintf("%0*d", fileBytes, want) {
				t.Fatalf("file %d is from write %s, although write %d came before the window", i, strings.TrimLeft(got, "0"), want)
			}
		}
	}
}
