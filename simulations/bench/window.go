package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A stopwatch stands for an application: its two hooks each note the time, and it was held from the one to the other.
type stopwatch struct{ dir string }

func (s stopwatch) hook(name string) []string {
	return []string{"/bin/sh", "-c", `date +%s%N >"$0"`, filepath.Join(s.dir, name)}
}

func (s stopwatch) read() (sample, error) {
	var stamps [2]int64
	for i, name := range []string{"held", "released"} {
		text, err := os.ReadFile(filepath.Join(s.dir, name))
		if err == nil {
			stamps[i], err = strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		}
		if err := errors.Join(err, os.Remove(filepath.Join(s.dir, name))); err != nil {
			return sample{}, err
		}
	}
	return sample{elapsed: time.Duration(stamps[1] - stamps[0])}, nil
}

// around is what a script would do.
func (s stopwatch) around(ctx context.Context, work *exec.Cmd) (sample, error) {
	hook := func(name string) *exec.Cmd { return exec.CommandContext(ctx, s.hook(name)[0], s.hook(name)[1:]...) }
	if err := errors.Join(execute(hook("held")), execute(work), execute(hook("released"))); err != nil {
		return sample{}, err
	}
	return s.read()
}

// heldTree is a copy of the tree that is changed before each backup.
type heldTree struct {
	*bench
	stopwatch
	source string
	files  []string
	random *rand.Rand
}

func (b *bench) newHeldTree(ctx context.Context, original, source, driver string) (t *heldTree, err error) {
	t = &heldTree{bench: b, source: source, random: rand.New(rand.NewPCG(1, 1))}
	if t.dir, err = b.freshDir(); err != nil {
		return nil, err
	}
	line := func(name string) string {
		words := t.hook(name)
		return fmt.Sprintf("[%q, %q, %q, %q]", words[0], words[1], words[2], words[3])
	}
	settings := fmt.Sprintf("datasets: [{name: tree, paths: [%q], volume: %s, plugins: [{type: exec, quiesce: %s, unquiesce: %s}]}]\n",
		source, driver, line("held"), line("released"))
	if err := errors.Join(
		os.WriteFile(filepath.Join(t.dir, "holdfast.yaml"), []byte(settings), 0o600),
		execute(exec.CommandContext(ctx, "cp", "-a", original+"/.", source)),
	); err != nil {
		return nil, err
	}
	if t.files, err = regularFiles(source); err != nil {
		return nil, err
	}
	_, err = t.backup(ctx)
	return t, err
}

func (t *heldTree) backup(ctx context.Context) (sample, error) {
	if err := execute(holdfast(t.holdfast).at(ctx, t.dir, "backup", "tree")); err != nil {
		return sample{}, err
	}
	return t.read()
}

// changed returns a function that changes some files, and then takes a sample.
func (t *heldTree) changed(ctx context.Context, take func() (sample, error)) func() (sample, error) {
	return func() (sample, error) {
		for range changedFiles {
			file, err := os.OpenFile(t.files[t.random.IntN(len(t.files))], os.O_WRONLY|os.O_APPEND, 0)
			if err != nil {
				return sample{}, err
			}
			_, err = fmt.Fprintln(file, t.random.Uint64())
			if err := errors.Join(err, file.Close()); err != nil {
				return sample{}, err
			}
		}
		syscall.Sync()
		if err := warm(ctx, t.source, readStamps); err != nil {
			return sample{}, err
		}
		return take()
	}
}

func (b *bench) directWindowRow(ctx context.Context) ([]line, error) {
	original, label, err := b.sourceTree(ctx)
	if err != nil {
		return nil, err
	}
	peer := restic(b.restic)
	if b.resticVersion, err = peer.checkVersion(ctx); err != nil {
		return nil, err
	}
	t, err := b.newHeldTree(ctx, original, filepath.Join(b.scratch, "held"), "direct")
	if err != nil {
		return nil, err
	}
	repo, err := b.backedUp(ctx, subject{peer, t.source})
	if err != nil {
		return nil, err
	}
	ours, theirs, err := b.alternate(
		t.changed(ctx, func() (sample, error) { return t.backup(ctx) }),
		t.changed(ctx, func() (sample, error) { return t.around(ctx, peer.command(ctx, repo, "backup", t.source)) }),
	)
	return []line{faster("application held, `direct`, "+label, ours.elapsed, "hooks around restic", theirs.elapsed, 10)}, err
}

func (b *bench) btrfsWindowRow(ctx context.Context) (_ []line, err error) {
	original, label, err := b.sourceTree(ctx)
	if err != nil {
		return nil, err
	}
	bytes, err := treeBytes(original)
	if err != nil {
		return nil, err
	}
	mount, unmount, err := b.loopMount(ctx, 2*bytes+1<<30, "mkfs.btrfs", "--quiet")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, unmount()) }()
	source := filepath.Join(mount, "tree")
	if err := execute(exec.CommandContext(ctx, "btrfs", "subvolume", "create", source)); err != nil {
		return nil, err
	}
	t, err := b.newHeldTree(ctx, original, source, "btrfs")
	if err != nil {
		return nil, err
	}
	ours, theirs, err := b.alternate(
		t.changed(ctx, func() (sample, error) { return t.backup(ctx) }),
		t.changed(ctx, func() (sample, error) {
			return t.around(ctx, exec.CommandContext(ctx, "btrfs", "subvolume", "snapshot", "-r", source, fmt.Sprint(source, "-", t.random.Uint64())))
		}),
	)
	return []line{faster("application held, `btrfs`, "+label, ours.elapsed, "hooks around a bare snapshot", theirs.elapsed, 0.5)}, err
}
