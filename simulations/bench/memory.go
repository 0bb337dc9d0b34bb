package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
)

// manyTimes as many files may take less than memoryGrowthMax times the memory.
const manyTimes, memoryGrowthMax = 5, 1.5

// memoryRow has its files on a file system of their own, with small blocks: that takes under half the space, and is
// removed at once.
func (b *bench) memoryRow(ctx context.Context) (_ []line, err error) {
	count := manyTimes * b.files
	mount, unmount, err := b.loopMount(ctx, int64(count)*2560+64<<20,
		"mkfs.ext4", "-q", "-b", "1024", "-N", strconv.Itoa(count+count/20+100), "-m", "0", "-O", "^has_journal")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, unmount()) }()

	log.Printf("making %d files", count)
	var writers errgroup.Group
	all := filepath.Join(mount, "all")
	part := func(n int) string { return filepath.Join(all, strconv.Itoa(n)) }
	for n := range manyTimes {
		writers.Go(func() error {
			return errors.Join(os.MkdirAll(part(n), 0o755), writeSmallFilesFrom(ctx, part(n), n*b.files, b.files))
		})
	}
	if err := writers.Wait(); err != nil {
		return nil, err
	}
	many, few, err := b.alternate(
		func() (sample, error) { return b.countedBackup(ctx, all, count) },
		func() (sample, error) { return b.countedBackup(ctx, part(0), b.files) },
	)
	work := fmt.Sprintf("peak RSS, %s small files", humanize.Comma(int64(count)))
	return []line{smaller(work, many.peakBytes, b.smallLabel(), few.peakBytes, 1/memoryGrowthMax)}, err
}

// countedBackup makes a first backup, with whatever is in the cache, and fails unless that has so many files.
func (b *bench) countedBackup(ctx context.Context, source string, files int) (sample, error) {
	ours := holdfast(b.holdfast)
	repo, err := b.newRepository(ctx, subject{ours, source})
	if err != nil {
		return sample{}, err
	}
	result, err := repo.backup(ctx)
	if err != nil {
		return sample{}, err
	}
	return result, errors.Join(ours.requireFiles(ctx, repo, files), b.discard(repo.dir))
}
