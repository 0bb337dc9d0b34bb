package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/holdfast/holdfast/simulations/testbed"
)

// encrypting is Holdfast with a key in each repository.
type encrypting struct{ holdfast }

func (e encrypting) command(ctx context.Context, r *repository, args ...string) *exec.Cmd {
	return e.holdfast.command(ctx, r, append(args, "--key-file", filepath.Join(r.dir, "key"))...)
}

func (e encrypting) create(ctx context.Context, r *repository) error {
	return execute(e.holdfast.command(ctx, r, "key", "new", filepath.Join(r.dir, "key")))
}

// encryptionCostMax is the share that encryption may add to a first backup.
const encryptionCostMax = 0.1

func (b *bench) encryptionRow(ctx context.Context) ([]line, error) {
	source, label, err := b.sourceTree(ctx)
	if err != nil {
		return nil, err
	}
	with, without, err := b.alternate(
		func() (sample, error) { return b.firstBackup(ctx, subject{encrypting{holdfast(b.holdfast)}, source}) },
		func() (sample, error) { return b.firstBackup(ctx, subject{holdfast(b.holdfast), source}) },
	)
	return []line{faster("first backup, encrypted, "+label, with.elapsed, "without a key", without.elapsed, 1/(1+encryptionCostMax))}, err
}

// s3Row restores as a new machine would: with no cache, from a SeaweedFS on loopback that shares the processors.
func (b *bench) s3Row(ctx context.Context) ([]line, error) {
	source, label, err := b.sourceTree(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := b.freshDir()
	if err != nil {
		return nil, err
	}
	server, stop, err := testbed.StartS3(cmp.Or(os.Getenv("HOLDFAST_TEST_WEED"), "weed"), dir)
	if err != nil {
		return nil, fmt.Errorf("%w; put SeaweedFS's weed on the PATH, or name it with $HOLDFAST_TEST_WEED", err)
	}
	defer stop()
	key, filled := filepath.Join(dir, "key"), map[program]bool{}
	inBucket := func(p program, cmd *exec.Cmd) *exec.Cmd {
		if _, ours := p.(holdfast); ours {
			cmd.Args = append(cmd.Args, "--store", server.URL("holdfast"), "--credentials-file", server.CredentialsFile, "--key-file", key)
		} else {
			cmd.Env = append(cmd.Env, "RESTIC_REPOSITORY=s3:"+server.Endpoint+"/"+server.Bucket+"/restic",
				"AWS_ACCESS_KEY_ID="+testbed.S3AccessKey, "AWS_SECRET_ACCESS_KEY="+testbed.S3SecretKey)
		}
		return cmd
	}
	ours, theirs, err := b.compare(ctx, func(p program) (_ sample, err error) {
		var machines [2]*repository
		for i := range machines {
			machines[i] = &repository{subject: subject{p, source}, snapshots: 1}
			if machines[i].dir, err = b.freshDir(); err != nil {
				return sample{}, err
			}
		}
		lost, fresh := machines[0], machines[1]
		if !filled[p] {
			create := []string{"init"}
			if _, ours := p.(holdfast); ours {
				create = []string{"key", "new", key}
			}
			for _, args := range [][]string{create, {"backup", source}} {
				if err := execute(inBucket(p, p.command(ctx, lost, args...))); err != nil {
					return sample{}, err
				}
			}
			filled[p] = true
		}
		if err := warm(ctx, dir, readContents); err != nil {
			return sample{}, err
		}
		return b.timeRestore(ctx, source, func(target string) (sample, error) { return measure(inBucket(p, p.restore(ctx, fresh, target))) })
	})
	return []line{faster("restore from S3, "+label, ours.elapsed, "restic", theirs.elapsed, 2)}, err
}
