package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
)

// A bench is one run: its options, and what its rows share.
type bench struct {
	options
	// scratch holds every store and restore.
	scratch       string
	resticVersion string
	latest        map[subject]*repository
}

// A subject is a program and the directory that it backs up.
type subject struct {
	program program
	source  string
}

func newBench(o options) (*bench, error) {
	var err error
	if o.work, err = filepath.Abs(o.work); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(o.work, 0o700); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(o.work, "run-")
	if err != nil {
		return nil, err
	}
	return &bench{options: o, scratch: scratch, latest: map[subject]*repository{}}, nil
}

// compare takes a sample of each program in turn, so that a change in the
// machine's speed falls on both, and returns the medians.
func (b *bench) compare(ctx context.Context, take func(program) (sample, error)) (ours, theirs sample, err error) {
	peer := restic(b.restic)
	if b.resticVersion, err = peer.checkVersion(ctx); err != nil {
		return sample{}, sample{}, err
	}
	return b.alternate(
		func() (sample, error) { return take(holdfast(b.holdfast)) },
		func() (sample, error) { return take(peer) },
	)
}

func (b *bench) alternate(takeFirst, takeSecond func() (sample, error)) (first, second sample, err error) {
	firsts, seconds := make([]sample, b.repeat), make([]sample, b.repeat)
	for i := range b.repeat {
		if firsts[i], err = takeFirst(); err != nil {
			return sample{}, sample{}, err
		}
		if seconds[i], err = takeSecond(); err != nil {
			return sample{}, sample{}, err
		}
	}
	return median(firsts), median(seconds), nil
}

func (b *bench) newRepository(ctx context.Context, s subject) (*repository, error) {
	dir, err := b.freshDir()
	if err != nil {
		return nil, err
	}
	repo := &repository{subject: s, dir: dir}
	return repo, s.program.create(ctx, repo)
}

// firstBackup times a backup into a new repository, and keeps that for the
// rows that need one.
func (b *bench) firstBackup(ctx context.Context, s subject) (sample, error) {
	if earlier := b.latest[s]; earlier != nil {
		if err := b.discard(earlier.dir); err != nil {
			return sample{}, err
		}
	}
	repo, err := b.newRepository(ctx, s)
	if err != nil {
		return sample{}, err
	}
	if err := warm(ctx, s.source, readContents); err != nil {
		return sample{}, err
	}
	result, err := repo.backup(ctx)
	if err != nil {
		return sample{}, err
	}
	b.latest[s] = repo
	result.storeBytes, err = treeBytes(filepath.Join(repo.dir, storeDir))
	return result, err
}

// backedUp returns a repository that holds the source, with its files cached.
func (b *bench) backedUp(ctx context.Context, s subject) (*repository, error) {
	if b.latest[s] == nil {
		if _, err := b.firstBackup(ctx, s); err != nil {
			return nil, err
		}
	}
	return b.latest[s], warm(ctx, b.latest[s].dir, readContents)
}

// laterBackup times a backup of a source that its repository has seen before.
func (b *bench) laterBackup(ctx context.Context, s subject) (sample, error) {
	repo, err := b.backedUp(ctx, s)
	if err != nil {
		return sample{}, err
	}
	if err := warm(ctx, s.source, readStamps); err != nil {
		return sample{}, err
	}
	return repo.backup(ctx)
}

var cpuModel = regexp.MustCompile(`(?m)^model name\s*: (.*)`)

// describe says what the figures were taken on.
func (b *bench) describe() string {
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // not every architecture names its model there
	if match := cpuModel.FindSubmatch(info); match != nil {
		cpu = string(match[1])
	}
	text := fmt.Sprintf("%s, %d cores; median of %d", cpu, runtime.NumCPU(), b.repeat)
	if b.resticVersion != "" {
		text += "; beside " + b.resticVersion
	}
	return text + "."
}
