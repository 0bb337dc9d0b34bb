package feed_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/view"
	"github.com/holdfast/holdfast/storage/watch"
)

var someFiles = map[string]string{"a/one": "1", "a/two": "2", "b/three": strings.Repeat("3", 1<<16)}

// followed returns a dataset that has had its full scan.
func followed(t *testing.T, kind testbed.Kind) *fixture {
	t.Helper()
	f := newFixture(t, kind, someFiles)
	f.wantFull("first backup")
	return f
}

func run(t *testing.T, line ...string) string {
	t.Helper()
	testbed.NeedProgram(t, line[0])
	output, err := exec.Command(line[0], line[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v: %s", line, err, output)
	}
	return strings.TrimSpace(string(output))
}

func mount(t *testing.T, source, target, kind string, flags uintptr, options string) {
	t.Helper()
	must(t, unix.Mount(source, target, kind, flags, options))
	t.Cleanup(func() { _ = unix.Unmount(target, unix.MNT_DETACH) })
}

func TestAFeedThatMayHaveMissedSomethingGivesWayToAFullScan(t *testing.T) {
	f := followed(t, testbed.Ext4)
	for _, c := range []struct {
		reason string
		do     func()
	}{
		{"a day ago", func() { f.now = f.now.Add(24 * time.Hour) }},
		{"excludes or settings have changed", func() { f.source.Excludes = []string{"two"} }},
		{"did not finish", func() { f.begin().Close() }},
		{"not the one that the change feed counts from", func() { f.latest.Number += 100 }},
		{"a mount has changed", func() { mount(t, "tmpfs", f.path("b"), "tmpfs", 0, "") }},
		{"a mount has changed", func() { must(t, unix.Unmount(f.path("b"), 0)) }},
		{"has been replaced", func() {
			must(t, os.Rename(filepath.Dir(f.dir), filepath.Join(f.outside, "old")))
			must(t, os.MkdirAll(f.path("a"), 0o755))
		}},
		{"mount", func() { // which the feed does not stand in the way of
			f.disk.Unmount()
			f.disk.MountAgain()
		}},
		{"overflowed", func() {
			defer f.hub.Deafen()()
			var limit int
			text, err := os.ReadFile("/proc/sys/fs/fanotify/max_queued_events")
			must(t, err)
			must(t, second(fmt.Sscan(string(text), &limit)))
			for i := range limit + 1000 {
				must(t, os.Link(f.path("a/one"), filepath.Join(f.outside, fmt.Sprint(i))))
			}
		}},
		{"more has changed", func() {
			round := f.begin()
			for i := range feed.ChangesMax + 1 {
				round.Revisit(0, fmt.Sprint(i))
			}
			round.Commit(f.latest.Name())
		}},
	} {
		c.do()
		f.write(f.path("a/one"), c.reason)
		f.wantFull(c.reason)
		f.write(f.path("a/one"), "and then")
		f.wantFromFeed()
	}
}

func TestOnlyWhatHasChangedIsGiven(t *testing.T) {
	f := newFixture(t, testbed.Ext4, someFiles)
	f.source.Atime = true
	for i := range 1000 {
		must(t, unix.Mkfifo(f.path(fmt.Sprint("a/", i)), 0o600))
	}
	f.wantFull("first backup")
	// As a store does it, and more than the kernel would queue.
	for i := range 5000 {
		name := filepath.Join(f.outside, fmt.Sprint(i))
		must(t, unix.Mknod(name+".new", unix.S_IFREG, 0))
		must(t, os.Link(name+".new", name))
		must(t, os.Remove(name+".new"))
		if i%1000 == 0 {
			f.hub.Peek("data", f.source.Paths, f.latest.Name()) // lets the feed catch up, on a machine that starves it
		}
	}
	f.write(f.path("a/one"), "changed")
	must(t, os.Remove(f.path("a/500")))
	top := f.hub.Peek("data", f.source.Paths, f.latest.Name())[0]
	if a := top.Below("a"); len(top.Names) != 1 || top.Inodes != nil || a == nil || len(a.Names) != 2 || a.Inodes != nil {
		t.Fatalf("the changes are %+v, and in a: %+v", top, a)
	}
	// A read has no event, so an access time that stays as it was shows that the file is not looked at.
	must(t, second(os.ReadFile(f.path("a/two"))))
	before := f.list(f.latest.Record)["a/two"]
	f.age()
	f.backUp()
	want := f.scanInFull()
	if want["a/two"].Atime == before.Atime {
		t.Fatal("the file's access time has not moved")
	}
	want["a/two"] = before
	f.want(want)
}

func TestAMappingInOtherNamespacesIsFound(t *testing.T) {
	if path := os.Getenv("MAPPED_FILE"); path != "" {
		mapAndWait(t, path)
		return
	}
	f := newFixture(t, testbed.XFS, someFiles)
	must(t, os.Link(f.path("b/three"), filepath.Join(f.outside, "link")))
	child := exec.Command(os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), "MAPPED_FILE="+filepath.Join(f.outside, "link"))
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS}
	requests, err := child.StdinPipe()
	must(t, err)
	answers, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	defer func() { _, _ = requests.Close(), child.Wait() }()
	store := func(value byte) {
		must(t, second(requests.Write([]byte{value})))
		must(t, second(answers.Read([]byte{0})))
	}
	store('x')
	f.wantFull("first backup")
	for _, value := range []byte("yz") {
		store(value)
		f.wantFromFeed()
	}
}

func mapAndWait(t *testing.T, path string) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	data, err := unix.Mmap(int(file.Fd()), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	must(t, file.Close())
	for value := []byte{0}; second(os.Stdin.Read(value)) == nil; must(t, second(os.Stdout.Write(value))) {
		data[0] = value[0]
	}
}

func TestWhatALoopDeviceWritesIsFound(t *testing.T) {
	f := newFixture(t, testbed.Ext4, someFiles)
	device := run(t, "losetup", "--find", "--show", "--direct-io=on", f.path("b/three"))
	defer run(t, "losetup", "--detach", device)
	f.wantFull("first backup")
	file, err := os.OpenFile(device, os.O_WRONLY|os.O_SYNC, 0)
	must(t, err)
	defer file.Close()
	must(t, second(file.Write(trees.Noise(1, page))))
	f.wantFromFeed()
}

func TestOtherVolumesInADatasetAreScannedEachTime(t *testing.T) {
	for _, driver := range []view.Driver{view.Direct, view.Auto} {
		f := newFixture(t, testbed.Btrfs, map[string]string{"memory/x": "", "bound/x": "", "file": "", "merged/x": "", "upper/x": "", "plain/x": ""})
		f.driver = driver
		trees.Write(t, f.outside, map[string]string{"bound/x": "", "file": "", "lower/y": "", "work/z": "", "alias/x": ""})
		run(t, "btrfs", "subvolume", "create", f.path("subvolume"))
		mount(t, "tmpfs", f.path("memory"), "tmpfs", 0, "")
		mount(t, f.outside+"/bound", f.path("bound"), "", unix.MS_BIND, "")
		mount(t, f.outside+"/file", f.path("file"), "", unix.MS_BIND, "")
		mount(t, f.path("plain"), f.outside+"/alias", "", unix.MS_BIND, "")
		mount(t, "overlay", f.path("merged"), "overlay", 0, fmt.Sprintf("lowerdir=%s/lower,workdir=%[1]s/work,upperdir=%s", f.outside, f.path("upper")))
		f.wantFull("first backup")
		for round := range 2 {
			for _, path := range []string{f.path("subvolume/x"), f.path("memory/x"), f.outside + "/bound/x", f.outside + "/file", f.outside + "/alias/x", f.path("merged/x")} {
				f.write(path, fmt.Sprint(path, round))
			}
			run(t, "btrfs", "subvolume", "snapshot", f.path("subvolume"), f.path(fmt.Sprint("plain/snapshot", round)))
			f.wantFromFeed()
		}
	}
}

func TestADatasetInASubvolumeIsFollowedBesideOneWithTheSameInodes(t *testing.T) {
	f := newFixture(t, testbed.Btrfs, nil)
	first, twin := f.path("first"), f.path("twin")
	run(t, "btrfs", "subvolume", "create", first)
	trees.Write(t, first, someFiles)
	run(t, "btrfs", "subvolume", "snapshot", first, twin)
	f.source.Paths, f.driver = []string{first, twin}, view.Btrfs
	f.wantFull("first backup")
	must(t, os.RemoveAll(first+"/a"))
	f.write(twin+"/b/three", "changed")
	f.wantFromFeed()
	f.write(twin+"/a/one", "changed")
	f.wantFromFeed()
}

func TestWhatAPlugInAttachedIsNotCarriedIntoTheNextSnapshot(t *testing.T) {
	f := followed(t, testbed.Ext4)
	f.attachments = []scan.Attachment{{Path: f.path("a/one"), Data: []byte("label")}, {Path: f.path("b/new/log"), Data: []byte("log")}}
	f.backUp()
	f.attachments = nil
	f.wantFromFeed()
}

func TestAWatcherHearsTheHubAndFallsBackOnInotify(t *testing.T) {
	f := followed(t, testbed.Ext4)
	mount(t, "tmpfs", f.path("b"), "tmpfs", 0, "")
	reports := make(chan string, 1000)
	watcher, err := f.hub.Watch(watch.Options{Roots: watch.RootsOf(f.source.Paths), Report: func(path string, kind watch.Kind) {
		reports <- fmt.Sprint(path, " ", kind)
	}})
	must(t, err)
	defer watcher.Close()
	await := func(path string, kind watch.Kind) {
		t.Helper()
		testbed.WaitFor(t, fmt.Sprint(path, " to be reported"), func() bool {
			for len(reports) > 0 {
				if <-reports == fmt.Sprint(path, " ", kind) {
					return true
				}
			}
			return false
		})
	}
	await("", watch.Tree)
	must(t, os.Rename(f.path("a"), f.path("c")))
	await("a", watch.Vanished)
	await("c", watch.Tree)
	// inotify would not be asked for this close.
	file, err := os.OpenFile(f.path("c/one"), os.O_WRONLY, 0)
	must(t, err)
	must(t, file.Close())
	await("c/one", watch.Altered)
	f.write(f.path("b/new"), "")
	await("b/new", watch.Appeared)
	must(t, unix.Unmount(f.path("b"), 0))
	must(t, os.Rename(f.dir, f.outside+"/moved"))
	await("", watch.Tree)
	f.disk.Unmount()
}

func TestCheckSaysWhyThereIsNoFeed(t *testing.T) {
	testbed.WantIn(t, fmt.Sprint(feed.Check(testbed.Mount(t, testbed.Tmpfs, 1<<20).Dir)), "is on tmpfs")
}

func TestTurningALinkChangesWhatAPlugInLeavesOutOrNeeds(t *testing.T) {
	f := newFixture(t, testbed.Ext4, map[string]string{"v1/cache/x": "", "v1/db/x.tmp": "", "v2/cache/x": "", "v2/db/x.tmp": ""})
	f.source.Excludes = []string{"*.tmp"}
	turn := func(link, to string) {
		_ = os.Remove(f.path(link))
		must(t, os.Symlink(to, f.path(link)))
	}
	turn("current", "v1")
	turn("live", "v1")
	f.source.Omit, f.source.Required = []scan.Omission{{Path: f.path("current/cache")}}, []string{f.path("live/db")}
	f.wantFull("first backup")
	for _, link := range []string{"current", "live"} {
		turn(link, "v2")
		f.wantFull("excludes or settings have changed")
		f.wantFromFeed()
	}
}
