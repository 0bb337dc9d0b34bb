package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

// storeDir is the part of a repository that counts towards its size. Beside it
// lie Holdfast's journal and each program's caches.
const storeDir = "store"

// A repository is a directory in which one program keeps its backups of one
// source.
type repository struct {
	subject
	dir       string
	snapshots int
}

func (r *repository) backup(ctx context.Context) (sample, error) {
	r.snapshots++
	return measure(r.program.command(ctx, r, "backup", r.source))
}

// A program is the command line of a backup tool.
type program interface {
	command(ctx context.Context, r *repository, args ...string) *exec.Cmd
	// create does what must precede the first backup. It is not timed.
	create(ctx context.Context, r *repository) error
	// restore puts the contents of the newest snapshot directly in target.
	restore(ctx context.Context, r *repository, target string) *exec.Cmd
	// prune prepares the command that removes all but the newest snapshots, and frees their space.
	prune(ctx context.Context, r *repository, keep int) (*exec.Cmd, error)
	// check fails if a snapshot lacks anything.
	check(ctx context.Context, r *repository) *exec.Cmd
	// readBack times a check of every stored byte.
	readBack(ctx context.Context, r *repository) (sample, error)
}

// holdfast is the path of that program.
type holdfast string

func (h holdfast) command(ctx context.Context, r *repository, args ...string) *exec.Cmd {
	return h.isolated(ctx, os.DevNull, r.dir, args)
}

// at runs a command on the host whose configuration and state are in a directory.
func (h holdfast) at(ctx context.Context, dir string, args ...string) *exec.Cmd {
	return h.isolated(ctx, filepath.Join(dir, "holdfast.yaml"), filepath.Join(dir, "state"), args)
}

// isolated takes nothing from the machine, whose configuration could point at a real store, and whose HOLDFAST_SERVER at a
// real daemon.
func (h holdfast) isolated(ctx context.Context, config, state string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(h), append([]string{"--config", config, "--state", state}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

func (holdfast) create(context.Context, *repository) error { return nil }

func (h holdfast) restore(ctx context.Context, r *repository, target string) *exec.Cmd {
	return h.command(ctx, r, "restore", h.snapshot(r, r.snapshots), "--to", target)
}

func (h holdfast) readBack(ctx context.Context, r *repository) (sample, error) {
	var (
		printed bytes.Buffer
		found   api.VerifyResult
	)
	cmd := h.command(ctx, r, "--json", "verify")
	cmd.Stdout = &printed
	result, err := measure(cmd)
	if err != nil {
		return sample{}, err
	}
	stored, err := treeBytes(filepath.Join(r.dir, storeDir, "packs"))
	if err = errors.Join(err, json.Unmarshal(printed.Bytes(), &found)); err == nil && (!found.Sound || found.BytesRead != uint64(stored)) {
		err = fmt.Errorf("the packs have %d bytes, but %v printed %s", stored, cmd, &printed)
	}
	return result, err
}

// requireFiles fails unless the only snapshot has so many files, and lacks nothing.
func (h holdfast) requireFiles(ctx context.Context, r *repository, files int) error {
	var listed bytes.Buffer
	cmd := h.command(ctx, r, "--json", "snapshots")
	cmd.Stdout = &listed
	if err := errors.Join(execute(cmd), execute(h.check(ctx, r))); err != nil {
		return err
	}
	if !bytes.Contains(listed.Bytes(), fmt.Appendf(nil, `"files":%d,`, files)) {
		return fmt.Errorf("there are %d files, but %v printed %s", files, cmd, &listed)
	}
	return nil
}

// diff compares the two newest snapshots.
func (h holdfast) diff(ctx context.Context, r *repository) *exec.Cmd {
	return h.command(ctx, r, "--json", "diff", h.snapshot(r, r.snapshots-1), h.snapshot(r, r.snapshots))
}

func (holdfast) snapshot(r *repository, n int) string {
	return fmt.Sprintf("%s@%d", filepath.Base(r.source), n)
}

// restic is the path of that program.
type restic string

// resticRelease is the one that the targets were set against.
const resticRelease = "0.18"

func (p restic) command(ctx context.Context, r *repository, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(p), append([]string{"--quiet"}, args...)...)
	// Nothing is inherited: a RESTIC_ variable could change what is measured.
	cmd.Env = []string{
		"RESTIC_REPOSITORY=" + filepath.Join(r.dir, storeDir),
		"RESTIC_CACHE_DIR=" + filepath.Join(r.dir, "cache"),
		"RESTIC_PASSWORD=bench",
		"TMPDIR=" + r.dir,
	}
	return cmd
}

func (p restic) create(ctx context.Context, r *repository) error {
	return execute(p.command(ctx, r, "init"))
}

func (p restic) restore(ctx context.Context, r *repository, target string) *exec.Cmd {
	return p.command(ctx, r, "restore", "latest:"+r.source, "--target", target)
}

func (p restic) readBack(ctx context.Context, r *repository) (sample, error) {
	return measure(p.command(ctx, r, "check", "--read-data"))
}

// checkVersion returns the name and version, such as "restic 0.18.1".
func (p restic) checkVersion(ctx context.Context) (string, error) {
	output, err := exec.CommandContext(ctx, string(p), "version").Output()
	if err != nil {
		return "", fmt.Errorf("%w; put restic %s on the PATH, or name it with -restic or $RESTIC", err, resticRelease)
	}
	version, _, _ := strings.Cut(strings.TrimSpace(string(output)), " compiled")
	if !strings.HasPrefix(version, "restic "+resticRelease+".") {
		return "", fmt.Errorf("%s is %s, but the targets are set against %s; name that with -restic or $RESTIC", p, version, resticRelease)
	}
	return version, nil
}
