package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A secondCopy is an encrypted directory that a repository's snapshots are copied to. The repository is encrypted too, with
// another key.
type secondCopy struct {
	*repository
	place string
}

// copier returns the program whose repositories are encrypted.
func copier(p program) program {
	if ours, is := p.(holdfast); is {
		return encrypting{ours}
	}
	return p
}

// newSecondCopy makes an empty one. Holdfast's has a file of settings that only its own commands read, so that a backup does
// not update it.
func (b *bench) newSecondCopy(ctx context.Context, of *repository) (c secondCopy, err error) {
	c.repository = of
	if c.place, err = b.freshDir(); err != nil {
		return c, err
	}
	if _, theirs := of.program.(restic); theirs {
		return c, execute(c.restic(ctx, "init", "--copy-chunker-params"))
	}
	vaults := fmt.Sprintf("vaults: [{name: v, path: %q, key_file: %q}]\n", filepath.Join(c.place, storeDir), filepath.Join(c.place, "key"))
	err = os.WriteFile(c.settings(), []byte(vaults), 0o600)
	if err == nil {
		err = execute(c.holdfast(ctx, "vault", "init", "v"))
	}
	if err != nil {
		return c, err
	}
	dataset := fmt.Sprintf("datasets: [{name: %q, paths: [%q], vaults: [v]}]\n", filepath.Base(of.source), of.source)
	return c, os.WriteFile(c.settings(), []byte(vaults+dataset), 0o600)
}

func (c secondCopy) settings() string { return filepath.Join(c.place, "holdfast.yaml") }

func (c secondCopy) holdfast(ctx context.Context, args ...string) *exec.Cmd {
	return c.program.command(ctx, c.repository, append(args, "--config", c.settings())...)
}

func (c secondCopy) restic(ctx context.Context, args ...string) *exec.Cmd {
	cmd := c.program.command(ctx, c.repository, args...)
	cmd.Env = append(cmd.Env, "RESTIC_REPOSITORY="+filepath.Join(c.place, storeDir),
		"RESTIC_FROM_REPOSITORY="+filepath.Join(c.dir, storeDir), "RESTIC_FROM_PASSWORD=bench")
	return cmd
}

// update times the copying of what is new, and fails unless the copy then has the newest snapshot, whole.
func (c secondCopy) update(ctx context.Context) (sample, error) {
	before, err := treeBytes(c.place)
	if err != nil {
		return sample{}, err
	}
	update, check := c.restic(ctx, "copy"), c.restic(ctx, "check")
	if ours, is := c.program.(encrypting); is {
		update, check = c.holdfast(ctx, "vault", "sync", "v"), c.holdfast(ctx, "verify", "--quick", "--vault", "v", ours.snapshot(c.repository, c.snapshots))
	}
	result, err := measure(update)
	if err != nil {
		return sample{}, err
	}
	if after, err := treeBytes(c.place); err != nil || after <= before {
		return sample{}, cmp.Or(err, fmt.Errorf("%v copied nothing", update))
	}
	return result, execute(check)
}

func (b *bench) vaultRow(ctx context.Context) ([]line, error) {
	source, label, err := b.sourceTree(ctx)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := b.compare(ctx, func(p program) (sample, error) {
		repo, err := b.backedUp(ctx, subject{copier(p), source})
		if err != nil {
			return sample{}, err
		}
		empty, err := b.newSecondCopy(ctx, repo)
		if err != nil {
			return sample{}, err
		}
		return empty.update(ctx)
	})
	return []line{faster("first update of a vault, "+label, ours.elapsed, "restic copy", theirs.elapsed, 2)}, err
}

func (b *bench) vaultChangesRow(ctx context.Context) ([]line, error) {
	source, err := b.smallFiles(ctx)
	if err != nil {
		return nil, err
	}
	copies := map[program]secondCopy{}
	ours, theirs, err := b.compare(ctx, func(p program) (sample, error) {
		if _, filled := copies[p]; !filled {
			repo, err := b.backedUp(ctx, subject{copier(p), source})
			if err == nil {
				copies[p], err = b.newSecondCopy(ctx, repo)
			}
			if err == nil {
				_, err = copies[p].update(ctx)
			}
			if err != nil {
				return sample{}, err
			}
		}
		return b.changeAndUpdate(ctx, copies[p])
	})
	work := fmt.Sprintf("update of a vault after %d changes, %s", changedFiles, b.smallLabel())
	return []line{faster(work, ours.elapsed, "restic copy", theirs.elapsed, 10)}, err
}

func (b *bench) changeAndUpdate(ctx context.Context, c secondCopy) (sample, error) {
	return whileChanged(c.source, b.files, func() (sample, error) {
		if _, err := b.laterBackup(ctx, c.subject); err != nil {
			return sample{}, err
		}
		if err := warm(ctx, c.place, readContents); err != nil {
			return sample{}, err
		}
		return c.update(ctx)
	})
}
