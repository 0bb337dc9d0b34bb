package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"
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
	// They take minutes to write, and so are kept like any input.
	histories, err := b.input(fmt.Sprintf("histories-%s-%d", filepath.Base(original), b.snapshots), func(dir string) error {
		return b.writeHistories(ctx, original, dir)
	})
	if err != nil {
		return nil, err
	}
	removed := b.snapshots / 10
	ours, theirs, err := b.compare(ctx, func(p program) (sample, error) {
		return b.pruneCopy(ctx, historyIn(histories, p), b.snapshots-removed)
	})
	log.Printf("holdfast freed %d bytes, and restic %d", ours.storeBytes, theirs.storeBytes)
	work := fmt.Sprintf("prune %d of %d snapshots, %s", removed, b.snapshots, label)
	return []line{faster(work, ours.elapsed, "restic", theirs.elapsed, 3)}, err
}

// historyIn returns a program's repository among the histories.
func historyIn(dir string, p program) *repository {
	name := "restic"
	if _, ours := p.(holdfast); ours {
		name = "holdfast"
	}
	return &repository{subject: subject{p, filepath.Join(dir, "source")}, dir: filepath.Join(dir, name)}
}

// writeHistories has both programs back up the same states of a copy of a tree. Nothing in it is timed.
func (b *bench) writeHistories(ctx context.Context, original, dir string) error {
	histories := []*repository{historyIn(dir, holdfast(b.holdfast)), historyIn(dir, restic(b.restic))}
	source := histories[0].source
	if err := execute(exec.CommandContext(ctx, "cp", "--archive", original, source)); err != nil {
		return err
	}
	files, err := regularFiles(source)
	for _, repo := range histories {
		err = errors.Join(err, os.Mkdir(repo.dir, 0o700), repo.program.create(ctx, repo))
	}
	for n := 0; n < b.snapshots && err == nil; n++ {
		log.Printf("snapshot %d of %d", n+1, b.snapshots)
		if err := editScattered(files, n); err != nil {
			return err
		}
		var backups errgroup.Group
		for _, repo := range histories {
			args := []string{"backup", source}
			if _, theirs := repo.program.(restic); theirs {
				args = append(args, "--no-scan") // a second walk, for the progress bar
			}
			backups.Go(func() error { return execute(repo.program.command(ctx, repo, args...)) })
		}
		err = backups.Wait()
	}
	spent := filepath.Join(b.scratch, filepath.Base(dir)+"-source")
	return errors.Join(err, os.Rename(source, spent))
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
