package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

func (b *bench) restoreRow(ctx context.Context) ([]line, error) {
	source, label, err := b.sourceTree(ctx)
	if err != nil {
		return nil, err
	}
	return b.restoreLines(ctx, source, label)
}

// restoreLines holds a restore against two targets, of which one is enough.
func (b *bench) restoreLines(ctx context.Context, source, label string) ([]line, error) {
	var bare []sample
	ours, theirs, err := b.compare(ctx, func(p program) (sample, error) {
		repo, err := b.backedUp(ctx, subject{p, source})
		if err != nil {
			return sample{}, err
		}
		result, err := b.timeRestore(ctx, source, func(target string) (sample, error) { return measure(p.restore(ctx, repo, target)) })
		if _, ours := p.(holdfast); !ours || err != nil {
			return result, err
		}
		if err := warm(ctx, source, readContents); err != nil {
			return sample{}, err
		}
		loop, err := b.timeRestore(ctx, source, func(target string) (sample, error) { return bareLoop(source, target) })
		bare = append(bare, loop)
		return result, err
	})
	if err != nil {
		return nil, err
	}
	return []line{
		faster("restore, "+label, ours.elapsed, "restic", theirs.elapsed, 2.5),
		faster("or else, the same", ours.elapsed, "bare loop", median(bare).elapsed, 0.8),
	}, nil
}

// timeRestore has a new directory filled, and fails unless that then equals the source.
func (b *bench) timeRestore(ctx context.Context, source string, fill func(target string) (sample, error)) (sample, error) {
	target, err := b.freshDir()
	if err != nil {
		return sample{}, err
	}
	result, err := fill(target)
	if err == nil {
		err = execute(exec.CommandContext(ctx, "diff", "--recursive", "--brief", "--no-dereference", source, target))
	}
	return result, errors.Join(err, b.discard(target))
}

// barePieceSize is how much of a file one worker of the bare loop writes.
const barePieceSize = 16 << 20

// bareLoop copies cached files in parallel, with no metadata, no check and no care for a crash, and syncs at the end.
func bareLoop(source, target string) (sample, error) {
	syscall.Sync()
	began := time.Now()
	var workers errgroup.Group
	workers.SetLimit(4 * runtime.NumCPU())
	err := filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		to := target + strings.TrimPrefix(path, source)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(to, 0o755)
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(link, to))
		}
		info, err := entry.Info()
		for offset := int64(0); err == nil && offset < max(info.Size(), 1); offset += barePieceSize {
			workers.Go(func() error { return copyPiece(path, to, offset) })
		}
		return err
	})
	err = errors.Join(err, workers.Wait())
	syscall.Sync()
	return sample{elapsed: time.Since(began)}, err
}

var pieceBuffers = sync.Pool{New: func() any { return new([1 << 20]byte) }}

func copyPiece(from, to string, offset int64) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	buffer, _ := pieceBuffers.Get().(*[1 << 20]byte)
	defer pieceBuffers.Put(buffer)
	_, err = io.CopyBuffer(io.NewOffsetWriter(out, offset), io.NewSectionReader(in, offset, barePieceSize), buffer[:])
	return errors.Join(err, out.Close())
}

func (b *bench) verifyRow(ctx context.Context) ([]line, error) {
	source, label, err := b.sourceTree(ctx)
	if err != nil {
		return nil, err
	}
	return b.verifyLines(ctx, source, label)
}

func (b *bench) verifyLines(ctx context.Context, source, label string) ([]line, error) {
	ours, theirs, err := b.compare(ctx, func(p program) (sample, error) {
		repo, err := b.backedUp(ctx, subject{p, source})
		if err != nil {
			return sample{}, err
		}
		return p.readBack(ctx, repo)
	})
	return []line{faster("verify, "+label, ours.elapsed, "restic check --read-data", theirs.elapsed, 2)}, err
}
