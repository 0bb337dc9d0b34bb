package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// A sample is what one run cost.
type sample struct {
	elapsed time.Duration
	// peakBytes is never below this process's own peak, which a child inherits
	// at its start. Rows that need much memory here therefore come last.
	peakBytes  int64
	storeBytes int64
}

// measure times cmd and the sync of what it wrote.
func measure(cmd *exec.Cmd) (sample, error) {
	syscall.Sync()
	start := time.Now()
	if err := execute(cmd); err != nil {
		return sample{}, err
	}
	syscall.Sync()
	elapsed := time.Since(start)
	usage := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	log.Printf("%9v  %5d MiB read from disk  %v", elapsed.Round(time.Millisecond), usage.Inblock>>11, cmd)
	return sample{elapsed: elapsed, peakBytes: usage.Maxrss << 10}, nil
}

// execute runs cmd, and shows what it printed only if it fails.
func execute(cmd *exec.Cmd) error {
	var output bytes.Buffer
	cmd.Stderr = &output
	if cmd.Stdout == nil {
		cmd.Stdout = &output
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%v: %w\n%.2000s", cmd, err, output.Bytes())
	}
	return nil
}

// median takes each figure's own median; of an even number, the upper one.
func median(samples []sample) sample {
	middle := func(figure func(sample) int64) int64 {
		var values []int64
		for _, s := range samples {
			values = append(values, figure(s))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return sample{
		elapsed:    time.Duration(middle(func(s sample) int64 { return int64(s.elapsed) })),
		peakBytes:  middle(func(s sample) int64 { return s.peakBytes }),
		storeBytes: middle(func(s sample) int64 { return s.storeBytes }),
	}
}

// warmReaders is enough to keep a disk busy when the cache is cold.
const warmReaders = 16

// warm brings a tree into the kernel's caches. Some virtual machines drop pages
// that have been idle for as long as one cold pass takes, so it goes on until a
// pass reads little from the disk.
func warm(ctx context.Context, root string, read func(path string) error) error {
	const passesMax, blocksMax = 8, 100 << 11 // 100 MiB
	for range passesMax {
		var before, after syscall.Rusage
		err := errors.Join(syscall.Getrusage(syscall.RUSAGE_SELF, &before), readAll(ctx, root, read), syscall.Getrusage(syscall.RUSAGE_SELF, &after))
		if err != nil || after.Inblock-before.Inblock < blocksMax {
			return err
		}
	}
	log.Printf("%s does not stay in the cache", root)
	return nil
}

func readAll(ctx context.Context, root string, read func(path string) error) error {
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(warmReaders)
	walkErr := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Type().IsRegular() {
			readers.Go(func() error { return read(path) })
		}
		return ctx.Err()
	})
	if err := readers.Wait(); err != nil {
		return err
	}
	return walkErr
}

func readStamps(path string) error {
	_, err := os.Lstat(path)
	return err
}

func readContents(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	return err
}

// treeBytes adds up the lengths of the files under root.
func treeBytes(root string) (int64, error) {
	var total int64
	err := filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		total += info.Size()
		return nil
	})
	return total, err
}

func regularFiles(root string) (paths []string, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}
