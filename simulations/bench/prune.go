package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// pruneRow removes the oldest tenth of a history, each time from a copy of it.
func (b *bench) pruneRow(ctx context.Context) ([]line, error) {
	if _, err := restic(b.restic).checkVersion(ctx); err != nil {
		return nil, err
	}
	original, label, err := b.sourceTree(ctx)
	if err != nil {
		return nil, err
	}
	histories, err := b.writeHistories(ctx, original)
	if err != nil {
		return nil, err
	}
	removed := b.snapshots / 10
	ours, theirs, err := b.compare(ctx, func(p program) (sample, error) { return b.pruneCopy(ctx, histories[p], b.snapshots-removed) })
	log.Printf("holdfast freed %d bytes, and restic %d", ours.storeBytes, theirs.storeBytes)
	work := fmt.Sprintf("prune %d of %d snapshots, %s", removed, b.snapshots, label)
	return []line{faster(work, ours.elapsed, "restic", theirs.elapsed, 3)}, err
}

// writeHistories has both programs back up the same states of a copy of a tree. Nothing in it is timed.
func (b *bench) writeHistories(ctx context.Context, original string) (map[program]*repository, error) {
	source, err := b.copyOf(ctx, original)
	if err != nil {
		return nil, err
	}
	var files []string
	if err := filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return err
	}); err != nil {
		return nil, err
	}
	histories := map[program]*repository{}
	for _, p := range []program{holdfast(b.holdfast), restic(b.restic)} {
		histories[p] = &repository{subject: subject{p, source}}
		if histories[p].dir, err = b.freshDir(); err != nil {
			return nil, err
		}
		if err := p.create(ctx, histories[p]); err != nil {
			return nil, err
		}
	}
	for n := range b.snapshots {
		log.Printf("snapshot %d of %d", n+1, b.snapshots)
		if err := editScattered(files, n); err != nil {
			return nil, err
		}
		ended := make(chan error, len(histories))
		for p, repo := range histories {
			go func() { ended <- execute(p.command(ctx, repo, "backup", source)) }()
		}
		for range histories {
			err = errors.Join(err, <-ended)
		}
		if err != nil {
			return nil, err
		}
	}
	return histories, nil
}

// editScattered adds a line to changedFiles files, spread evenly. Half of them are the same in every round, as files
// that are being worked on are, and half are others each time.
func editScattered(files []string, round int) error {
	for n := range min(changedFiles, len(files)) {
		path := files[(n*len(files)/changedFiles+n%2*round)%len(files)]
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(file, "/* edit %d */\n", round)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) copyOf(ctx context.Context, original string) (string, error) {
	dir, err := b.freshDir()
	if err != nil {
		return "", err
	}
	return dir, execute(exec.CommandContext(ctx, "cp", "--archive", original+"/.", dir))
}

// pruneCopy returns in storeBytes what was freed.
func (b *bench) pruneCopy(ctx context.Context, history *repository, keep int) (result sample, err error) {
	repo, p := &repository{subject: history.subject}, history.program
	if repo.dir, err = b.copyOf(ctx, history.dir); err != nil {
		return result, err
	}
	// A first command puts right any cache that the copying has made stale.
	if _, err := countSnapshots(ctx, repo); err != nil {
		return result, err
	}
	cmd, err := p.prune(ctx, repo, keep)
	before, sizeErr := treeBytes(filepath.Join(repo.dir, storeDir))
	if err := errors.Join(err, sizeErr, warm(ctx, repo.dir, readContents)); err != nil {
		return result, err
	}
	if result, err = measure(cmd); err != nil {
		return result, err
	}
	after, sizeErr := treeBytes(filepath.Join(repo.dir, storeDir))
	left, err := countSnapshots(ctx, repo)
	if result.storeBytes = before - after; err == nil && left != keep {
		err = fmt.Errorf("%v left %d snapshots, not %d", cmd, left, keep)
	}
	return result, errors.Join(err, sizeErr, execute(p.check(ctx, repo)))
}

func countSnapshots(ctx context.Context, r *repository) (int, error) {
	var listed bytes.Buffer
	cmd := r.program.command(ctx, r, "snapshots", "--json")
	cmd.Stdout = &listed
	err := execute(cmd)
	return bytes.Count(listed.Bytes(), []byte(`"time":`)), err
}

func (h holdfast) prune(ctx context.Context, r *repository, keep int) (*exec.Cmd, error) {
	err := execute(h.command(ctx, r, "datasets", "set", filepath.Base(r.source), fmt.Sprintf("keep={last: %d}", keep)))
	return h.command(ctx, r, "prune"), err
}

func (h holdfast) check(ctx context.Context, r *repository) *exec.Cmd {
	return h.command(ctx, r, "verify", "--quick")
}

func (p restic) prune(ctx context.Context, r *repository, keep int) (*exec.Cmd, error) {
	return p.command(ctx, r, "forget", "--keep-last", strconv.Itoa(keep), "--prune"), nil
}

func (p restic) check(ctx context.Context, r *repository) *exec.Cmd {
	return p.command(ctx, r, "check")
}
