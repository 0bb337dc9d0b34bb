package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// quickRuns is how often a command that takes milliseconds is timed, for each repeat.
const quickRuns = 7

// A query is a command that only reads, with its median time and what it printed.
type query struct {
	command func() *exec.Cmd
	elapsed time.Duration
	output  string
}

// timeQueries runs them in turns, after a round that warms the caches. They write nothing, so no sync is counted.
func (b *bench) timeQueries(queries ...*query) error {
	samples := make([][]sample, len(queries))
	for range 1 + quickRuns*b.repeat {
		for i, q := range queries {
			var output bytes.Buffer
			cmd := q.command()
			cmd.Stdout = &output
			start := time.Now()
			if err := execute(cmd); err != nil {
				return err
			}
			samples[i], q.output = append(samples[i], sample{elapsed: time.Since(start)}), output.String()
		}
	}
	for i, q := range queries {
		q.elapsed = median(samples[i][1:]).elapsed
	}
	return nil
}

func (b *bench) smallRepository(ctx context.Context) (*repository, error) {
	source, err := b.smallFiles(ctx)
	if err != nil {
		return nil, err
	}
	return b.backedUp(ctx, subject{holdfast(b.holdfast), source})
}

// findRow looks for the name of one file.
func (b *bench) findRow(ctx context.Context) ([]line, error) {
	repo, err := b.smallRepository(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := b.freshDir()
	if err != nil {
		return nil, err
	}
	database, wanted := filepath.Join(dir, "plocate.db"), smallFilePath(repo.source, b.files*2/3)
	if err := execute(exec.CommandContext(ctx, "updatedb.plocate", "--require-visibility=0", "--prunepaths=", "--prunefs=",
		"--prune-bind-mounts=0", "--database-root", repo.source, "--output", database)); err != nil {
		return nil, fmt.Errorf("%w; install Debian's plocate", err)
	}
	name := filepath.Base(wanted)
	ours := &query{command: func() *exec.Cmd { return repo.program.command(ctx, repo, "find", "-0", name) }}
	fd := &query{command: func() *exec.Cmd {
		return exec.CommandContext(ctx, "fdfind", "-0", "--unrestricted", "--fixed-strings", name, repo.source)
	}}
	plocate := &query{command: func() *exec.Cmd {
		return exec.CommandContext(ctx, "plocate", "-0", "--database", database, "--basename", name)
	}}
	if err := b.timeQueries(ours, fd, plocate); err != nil {
		return nil, err
	}
	for _, q := range []*query{ours, fd, plocate} {
		// Holdfast's paths are relative to the dataset.
		if q.output != wanted+"\x00" && repo.source+"/"+q.output != wanted+"\x00" {
			return nil, fmt.Errorf("%v found %.200q, and not just %s", q.command(), q.output, wanted)
		}
	}
	result := faster("find a rare name, "+b.smallLabel(), ours.elapsed, "fd", fd.elapsed, 20)
	result.peer += fmt.Sprintf(" (plocate %.3f s)", plocate.elapsed.Seconds())
	return []line{result}, nil
}

func (b *bench) duRow(ctx context.Context) ([]line, error) {
	repo, err := b.smallRepository(ctx)
	if err != nil {
		return nil, err
	}
	h := holdfast(b.holdfast)
	ours := &query{command: func() *exec.Cmd { return h.command(ctx, repo, "--json", "du", h.snapshot(repo, repo.snapshots)) }}
	du := &query{command: func() *exec.Cmd {
		return exec.CommandContext(ctx, "du", "--max-depth=1", "--block-size=1", repo.source)
	}}
	if err := b.timeQueries(ours, du); err != nil {
		return nil, err
	}
	lastLine := func(q *query) string {
		text := strings.TrimSpace(q.output)
		return text[strings.LastIndexByte(text, '\n')+1:]
	}
	var total struct {
		Allocated uint64 `json:"allocated"`
	}
	if err := json.Unmarshal([]byte(lastLine(ours)), &total); err != nil {
		return nil, err
	}
	if lastLine(du) != fmt.Sprintf("%d\t%s", total.Allocated, repo.source) {
		return nil, fmt.Errorf("the totals differ: %s, but du says %s", lastLine(ours), lastLine(du))
	}
	return []line{faster("du of the top directory, "+b.smallLabel(), ours.elapsed, "du", du.elapsed, 50)}, nil
}
