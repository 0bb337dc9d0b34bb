package pages_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/pages"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/tree"
)

const mebibyte = 1 << 20

func inode(t testing.TB, path ...string) uint64 {
	t.Helper()
	var status unix.Stat_t
	must(t, unix.Lstat(filepath.Join(path...), &status))
	return status.Ino
}

func TestOnlyChangedPagesAreSent(t *testing.T) {
	r := newRig(t).start()
	const size = 20*mebibyte + 777
	r.write("large", trees.Noise(1, size))
	r.mirror()
	before := inode(t, r.to, "large")
	punch := func(offset, length int64) {
		file, err := os.OpenFile(r.path("large"), os.O_WRONLY, 0)
		must(t, err)
		must(t, errors.Join(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length), file.Close()))
	}
	for _, step := range []struct {
		name     string
		pagesMax uint64
		edit     func()
	}{
		{"overwrite", 1, func() { writeAt(t, r.path("large"), trees.Noise(2, 4096), 17*mebibyte) }},
		{"append", 1, func() { writeAt(t, r.path("large"), trees.Noise(3, 4096), size) }},
		{"punch", 2, func() { punch(mebibyte+8192, 3*mebibyte) }},
		{"cut", 1, func() { must(t, os.Truncate(r.path("large"), 5*mebibyte+100)) }},
		{"extend", 1, func() { must(t, os.Truncate(r.path("large"), 40*mebibyte)) }},
		{"chmod", 0, func() { must(t, os.Chmod(r.path("large"), 0o640)) }},
	} {
		step.edit()
		if done := r.mirror(pages.Scope{Path: "large"}); done.content > step.pagesMax*wire.PageSize || done.wire > done.content+16<<10 {
			t.Errorf("%s sent %d bytes of content, and %d on the wire", step.name, done.content, done.wire)
		}
	}
	if inode(t, r.to, "large") != before {
		t.Error("the file was copied on the standby")
	}
}

func TestAVastHoleIsNeitherReadNorSent(t *testing.T) {
	r := newRig(t).start()
	for _, offset := range []int64{10 << 30, 3 << 30} {
		writeAt(t, r.path("sparse"), trees.Noise(1, 4096), offset)
		if done := r.mirror(); done.content != 4096 {
			t.Errorf("sent %d bytes", done.content)
		}
	}
}

func TestRenamesSendNoContent(t *testing.T) {
	r := newRig(t).start()
	for i, name := range []string{"log", "log.1", "log.2", "dir/a", "dir/deep/b", "dissolved/c", "rotated/d", "linked"} {
		r.write(name, trees.Noise(uint64(i), 5000))
	}
	r.mirror()
	r.move("log.2", "log.3")
	r.move("log.1", "log.2")
	r.move("log", "log.1")
	r.write("log", nil)
	r.move("dir/deep/b", "b")
	r.move("dir", "moved")
	r.move("dissolved/c", "c")
	must(t, os.Remove(r.path("dissolved")))
	r.move("rotated", "rotated.1")
	r.write("rotated/d", nil)
	must(t, os.Link(r.path("linked"), r.path("also linked")))
	for _, change := range r.compare(everything...) {
		if change.Files > 0 {
			t.Errorf("%s %q is said to take %d files away", change.Kind, change.Path, change.Files)
		}
	}
	if done := r.mirror(); done.content != 0 {
		t.Errorf("sent %d bytes", done.content)
	}
}

func TestAFileThatTheStandbyLacksIsCopiedInPlaceOfItsRename(t *testing.T) {
	r := newRig(t).start()
	r.write("dir/old", []byte("contents"))
	r.mirror()
	must(t, os.Remove(filepath.Join(r.to, "dir/old")))
	r.move("dir/old", "dir/new")
	if changes := r.compare(pages.Scope{Path: "dir/new"}); changes[0].Kind != pages.Renamed || changes[0].From != "dir/old" {
		t.Fatalf("found %+v", changes)
	}
	r.mirror(pages.Scope{Path: "dir/new"})
}

func TestALostIndexCostsHashingAndNotSending(t *testing.T) {
	r := newRig(t).start()
	trees.NewRandom(t, r.from, 7).Grow(60)
	r.write("large", trees.Noise(1, 3*mebibyte))
	must(t, os.Link(r.path("large"), r.path("large too")))
	r.mirror()
	damage := func(dir string) error {
		tables, err := filepath.Glob(dir + "/*/*.sst")
		if len(tables) == 0 {
			t.Fatal("the index has no tables")
		}
		for _, table := range tables {
			writeAt(t, table, []byte("damage"), 100)
		}
		return err
	}
	for name, lose := range map[string]func() error{
		"nothing":     func() error { return nil },
		"the sender":  func() error { return os.RemoveAll(r.sending.State) },
		"the standby": func() error { return os.RemoveAll(r.standing.State) },
		"both":        func() error { return errors.Join(os.RemoveAll(r.sending.State), os.RemoveAll(r.standing.State)) },
		"damage":      func() error { return errors.Join(damage(r.sending.State), damage(r.standing.State)) },
	} {
		r.stop()
		must(t, lose())
		r.start()
		for range 2 { // damage shows when it is read, which ends a lane on either side
			if _, err := r.lane.Audit(t.Context(), false); err != nil && name == "damage" {
				r.lane = r.connect(nil)
			}
		}
		if done := r.mirror(); done.content != 0 {
			t.Errorf("losing %s sent %d bytes", name, done.content)
		}
	}
}

func TestAuditsFindDrift(t *testing.T) {
	r := newRig(t).start()
	trees.Write(t, r.from, map[string]string{"changed": "right", "removed": "x", "kept": "y", "dir/": ""})
	r.mirror()
	if audit := r.audit(); audit != (pages.Audit{Files: 3}) || r.sender.NeedsAudit() {
		t.Fatalf("in step, the audit found %+v", audit)
	}
	status, err := os.Stat(filepath.Join(r.to, "changed"))
	must(t, err)
	testbed.WaitFor(t, "the stamps' clock moves", func() bool { return time.Since(status.ModTime()) > time.Second/5 })
	trees.Write(t, r.to, map[string]string{"changed": "wrong", "dir/added": "z"})
	must(t, os.Chtimes(filepath.Join(r.to, "changed"), time.Time{}, status.ModTime()))
	must(t, os.Remove(filepath.Join(r.to, "removed")))
	if audit := r.audit(); audit.Differences != 5 { // with the times of the two directories
		t.Errorf("the audit found %+v", audit)
	}
	if done := r.mirror(); done.content != uint64(len("right"+"x")) {
		t.Errorf("sent %d bytes", done.content)
	}
}

func TestASmallChangeOvertakesALongTransfer(t *testing.T) {
	r := newRig(t).start()
	r.audit()
	r.write("dir/large", trees.Noise(1, 9*mebibyte))
	overtaken := false
	slow := r.connect(func(frame []byte) error {
		if len(frame) > wire.PageSize && !overtaken {
			r.write("dir/small", []byte("first"))
			r.try(pages.Scope{Path: "dir/small"})
			_, err := os.Stat(filepath.Join(r.to, "dir/large"))
			overtaken = read(t, r.to, "dir/small") == "first" && errors.Is(err, os.ErrNotExist)
		}
		return nil
	})
	var phases []pages.Phase
	_, err := slow.Send(t.Context(), r.source, r.compare(everything...), func(progress pages.Progress) { phases = append(phases, progress.Phase) })
	if must(t, err); !overtaken || !slices.Equal(slices.Compact(phases), []pages.Phase{pages.Opening, pages.Synchronizing}) {
		t.Errorf("overtaken: %v, with the phases %v", overtaken, phases)
	}
	r.requireEqual()
}

func TestALongTransferFollowsItsDirectorysRename(t *testing.T) {
	r := newRig(t).start()
	r.write("dir/large", trees.Noise(1, 10*mebibyte))
	frames := 0
	r.lane = r.connect(func([]byte) error {
		if frames++; frames == 12 {
			r.move("dir", "moved")
		}
		return nil
	})
	r.try()
	if _, err := os.Stat(filepath.Join(r.to, "dir/large")); err == nil {
		t.Error("the transfer went on to its end")
	}
	if done := r.mirror(); done.content > 7*mebibyte {
		t.Errorf("sent %d bytes more", done.content)
	}
}

func TestTheLimitHoldsTheWireAndCompressionStretchesIt(t *testing.T) {
	for name, data := range map[string][]byte{"noise": trees.Noise(1, mebibyte), "text": bytes.Repeat([]byte("holdfast"), mebibyte/8)} {
		r, now := newRig(t), time.Unix(0, 0)
		r.sending.BytesPerSecond = 100_000
		r.sending.Now = func() time.Time { return now }
		r.sending.Sleep = func(_ context.Context, delay time.Duration) error { now = now.Add(delay); return nil }
		r.start().write("file", data)
		r.mirror()
		sent, _ := r.sender.Traffic()
		if want := time.Duration(sent) * time.Second / 100_000; (now.Sub(time.Unix(0, 0)) - want).Abs() > 50*time.Millisecond {
			t.Errorf("%d bytes of %s took until %v", sent, name, now)
		}
		if (sent > mebibyte) != (name == "noise") || sent > mebibyte+16<<10 {
			t.Errorf("%s took %d bytes", name, sent)
		}
	}
}

func TestExcludedFilesAreNeitherSentNorRemoved(t *testing.T) {
	r := newRig(t)
	other := filepath.Join(t.TempDir(), "other")
	trees.Write(t, r.from, map[string]string{"kept": "a", "x.tmp": "b", "cache/c": "c", ".holdfast-views/1/kept": "a", wire.PrivateName + "/marker": "d"})
	trees.Write(t, other, map[string]string{"kept": "e", "sub/cache/kept": "f"})
	r.source = source.NewLive(source.Live{Paths: []string{r.from, other}})
	r.sending.Excludes = []string{"*.tmp", "/cache/"}
	r.start().try()
	trees.Write(t, r.to, map[string]string{"other/own.tmp": "g"})
	r.audit()
	r.try(pages.Scope{Deep: true}, pages.Scope{Path: "source/cache/c", Force: true})
	want := ". other other/kept other/own.tmp other/sub other/sub/cache other/sub/cache/kept source source/kept"
	if got := strings.Join(describe(t, r.to).Paths(), " "); got != want {
		t.Errorf("the replica has %s", got)
	}
}

func TestAStaleChangeRemovesNothing(t *testing.T) {
	r := newRig(t).start()
	trees.Write(t, r.from, map[string]string{"dir/a": "a", "file": "b", "back": "c"})
	r.mirror()
	must(t, errors.Join(os.RemoveAll(r.path("dir")), os.Remove(r.path("file"))))
	r.write("dir", nil)
	result, err := r.lane.Send(t.Context(), r.source, []pages.Change{
		{Kind: pages.Modified, Path: "dir", Type: tree.File}, {Kind: pages.Touched, Path: "dir", Type: tree.Directory},
		{Kind: pages.Modified, Path: "file", Type: tree.File}, {Kind: pages.Removed, Path: "back", Type: tree.File},
	}, nil)
	if must(t, err); read(t, r.to, "dir/a")+read(t, r.to, "file")+read(t, r.to, "back") != "abc" {
		t.Error("the replica has changed")
	}
	r.mirror(result.Again...)
}

func TestTreesDeeperThanAPathCanBe(t *testing.T) {
	r := newRig(t).start()
	dir, err := os.OpenRoot(r.from)
	must(t, err)
	defer dir.Close()
	deep := strings.Repeat(strings.Repeat("d", 60)+"/", 80)
	must(t, errors.Join(dir.MkdirAll(deep+"a", 0o755), dir.WriteFile(deep+"a/file", []byte("deep"), 0o644)))
	r.mirror()
	must(t, errors.Join(dir.Rename(deep+"a/file", deep+"file"), dir.Link(deep+"file", deep+"a/link")))
	r.mirror()
	must(t, dir.RemoveAll(deep[:61]))
	r.mirror()
}

func TestADirectoryInPlaceOfARenamedFileIsSentWholeThoughPartOfItGoesFirst(t *testing.T) {
	r := newRig(t).start()
	r.write("name", []byte("a file"))
	r.mirror()
	r.move("name", "elsewhere")
	r.write("name/first", []byte("1"))
	r.write("name/second", []byte("2"))
	renamed, err := r.lane.Send(t.Context(), r.source, r.compare(everything...), nil)
	must(t, err)
	r.try(pages.Scope{Path: "name/first"})
	r.mirror(renamed.Again...)
}

func TestFramesArePackedOnlyWhileTheLinkIsSlow(t *testing.T) {
	r := newRig(t)
	var clock, step atomic.Int64
	r.sending.OnlyIfSlow, r.standing.Now = true, func() time.Time { return time.Unix(0, clock.Add(step.Load())) }
	r.start()
	var halfNoise []byte
	for i := range uint64(6 << 10) {
		halfNoise = append(append(halfNoise, trees.Noise(i, 512)...), make([]byte, 512)...)
	}
	for i, frameTime := range []time.Duration{0, 10 * time.Millisecond, 0} {
		step.Store(int64(frameTime))
		r.write(fmt.Sprint(i, "-tells"), halfNoise)
		r.mirror()
		r.write(fmt.Sprint(i, "-follows"), halfNoise)
		if done := r.mirror(); (done.wire < done.content*3/4) != (frameTime > 0) {
			t.Errorf("with frames that take %v, %d bytes were sent as %d", frameTime, done.content, done.wire)
		}
	}
}
