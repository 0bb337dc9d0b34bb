package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// spentDir, in the scratch directory, holds what has been discarded.
const spentDir = "spent"

func (b *bench) freshDir() (string, error) { return os.MkdirTemp(b.scratch, "") }

// discard gives back most of the space of something in the scratch directory. The inodes stay until the run ends: ext4
// avoids those that were freed recently, which makes creating files very slow just after many were deleted.
func (b *bench) discard(root string) error {
	const keptSizeMax = 16 << 10
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil || info.Size() <= keptSizeMax || info.Sys().(*syscall.Stat_t).Nlink > 1 || info.Mode()&0o200 == 0 {
			return err
		}
		return os.Truncate(path, 0)
	})
	spent := filepath.Join(b.scratch, spentDir)
	return errors.Join(err, os.MkdirAll(spent, 0o700), os.Rename(root, filepath.Join(spent, filepath.Base(root))))
}

// tidy discards all that a row has made, but for the backups of lasting inputs, which later rows use.
func (b *bench) tidy() error {
	kept := map[string]bool{spentDir: true}
	for s, repo := range b.latest {
		if strings.HasPrefix(s.source, b.scratch) {
			delete(b.latest, s)
		} else {
			kept[filepath.Base(repo.dir)] = true
		}
	}
	entries, err := os.ReadDir(b.scratch)
	for _, entry := range entries {
		if !kept[entry.Name()] {
			err = errors.Join(err, b.discard(filepath.Join(b.scratch, entry.Name())))
		}
	}
	return err
}

func (b *bench) close() error {
	log.Printf("removing %s", b.scratch)
	defer syscall.Sync() // so that the next run does not pay for it
	return os.RemoveAll(b.scratch)
}

// loopMount mounts a new file system, which the mkfs command makes in a sparse file.
func (b *bench) loopMount(ctx context.Context, size int64, mkfs ...string) (mount string, unmount func() error, err error) {
	if mount, err = b.freshDir(); err != nil {
		return "", nil, err
	}
	image := mount + ".img"
	for _, words := range [][]string{{"truncate", "--size", fmt.Sprint(size), image}, append(mkfs, image), {"mount", "-o", "loop", image, mount}} {
		if err := execute(exec.CommandContext(ctx, words[0], words[1:]...)); err != nil {
			return "", nil, fmt.Errorf("this row needs root and %s: %w", mkfs[0], err)
		}
	}
	return mount, func() error { return syscall.Unmount(mount, 0) }, nil
}
