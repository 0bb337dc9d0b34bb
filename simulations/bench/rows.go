package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
)

// rows are measured in this order. Later ones reuse the backups of earlier
// ones, and make their own if those were not chosen.
var rows = []struct {
	name    string
	measure func(*bench, context.Context) ([]line, error)
}{
	{"tree", (*bench).treeRow},
	{"restore", (*bench).restoreRow},
	{"verify", (*bench).verifyRow},
	{"image", (*bench).imageRow},
	{"encryption", (*bench).encryptionRow},
	{"s3", (*bench).s3Row},
	{"window-direct", (*bench).directWindowRow},
	{"window-btrfs", (*bench).btrfsWindowRow},
	{"small", (*bench).smallRow},
	{"unchanged", (*bench).unchangedRow},
	{"changes", (*bench).changesRow},
	{"diff", (*bench).diffRow},
	{"find", (*bench).findRow},
	{"du", (*bench).duRow},
	{"index", (*bench).indexRow},
	{"vault", (*bench).vaultRow},
	{"vault-changes", (*bench).vaultChangesRow},
	{"prune", (*bench).pruneRow},
	{"idle", (*bench).idleRow},
	{"jobs", (*bench).jobsRow},
	{"arrival", (*bench).arrivalRow},
	{"update", (*bench).updateRow},
	{"copy", (*bench).copyRow},
	{"in-step", (*bench).inStepRow},
	{"distance", (*bench).distanceRow},
	{"homes", (*bench).homesRow},
	{"waiting", (*bench).waitingRow},
	{"memory", (*bench).memoryRow},
	{"simulator", (*bench).simulatorRow},
	// These run in this process, and come last because a child's peak RSS starts from its parent's.
	{"journal", (*bench).journalRow},
	{"start", (*bench).startRow},
	{"replay", (*bench).replayRow},
	{"trim", (*bench).trimRow},
}

func rowNames() []string {
	var names []string
	for _, row := range rows {
		names = append(names, row.name)
	}
	return names
}

func (b *bench) treeRow(ctx context.Context) ([]line, error) {
	source, label, err := b.sourceTree(ctx)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := b.compare(ctx, func(p program) (sample, error) { return b.firstBackup(ctx, subject{p, source}) })
	return []line{
		faster("first backup, "+label, ours.elapsed, "restic", theirs.elapsed, 2.5),
		smaller("store size, "+label, ours.storeBytes, "restic", theirs.storeBytes, 1),
	}, err
}

func (b *bench) smallLabel() string { return humanize.Comma(int64(b.files)) + " small files" }

func (b *bench) smallRow(ctx context.Context) ([]line, error) {
	source, err := b.smallFiles(ctx)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := b.compare(ctx, func(p program) (sample, error) { return b.firstBackup(ctx, subject{p, source}) })
	if h := holdfast(b.holdfast); err == nil {
		err = h.requireFiles(ctx, b.latest[subject{h, source}], b.files)
	}
	return []line{
		faster("first backup, "+b.smallLabel(), ours.elapsed, "restic", theirs.elapsed, 3),
		smaller("peak RSS, "+b.smallLabel(), ours.peakBytes, "restic", theirs.peakBytes, 2),
	}, err
}

func (b *bench) unchangedRow(ctx context.Context) ([]line, error) {
	source, err := b.smallFiles(ctx)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := b.compare(ctx, func(p program) (sample, error) { return b.laterBackup(ctx, subject{p, source}) })
	return []line{faster("nothing changed, "+b.smallLabel(), ours.elapsed, "restic", theirs.elapsed, 10)}, err
}

func (b *bench) diffRow(ctx context.Context) ([]line, error) {
	source, err := b.smallFiles(ctx)
	if err != nil {
		return nil, err
	}
	ours := subject{holdfast(b.holdfast), source}
	scan, diff, err := b.alternate(
		func() (sample, error) { return b.laterBackup(ctx, ours) },
		func() (sample, error) { return b.changeAndDiff(ctx, ours) },
	)
	work := fmt.Sprintf("diff of %d changes, %s", changedFiles, b.smallLabel())
	return []line{faster(work, diff.elapsed, "full scan", scan.elapsed, 20)}, err
}

// changeAndDiff leaves the source as it found it, and the repository in step.
func (b *bench) changeAndDiff(ctx context.Context, s subject) (sample, error) {
	for range 2 {
		if err := toggleScattered(s.source, b.files); err != nil {
			return sample{}, err
		}
		if _, err := b.laterBackup(ctx, s); err != nil {
			return sample{}, err
		}
	}
	repo, err := b.backedUp(ctx, s)
	if err != nil {
		return sample{}, err
	}
	var changes bytes.Buffer
	cmd := holdfast(b.holdfast).diff(ctx, repo)
	cmd.Stdout = &changes
	result, err := measure(cmd)
	if printed := bytes.Count(changes.Bytes(), []byte("\n")); err == nil && printed != changedFiles {
		return sample{}, fmt.Errorf("diff printed %d changes, not %d", printed, changedFiles)
	}
	return result, err
}
