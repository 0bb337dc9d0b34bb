package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/holdfast/holdfast/host/api"
)

// changesRow times the whole backup command, against a daemon that has followed the files since their first backup.
func (b *bench) changesRow(ctx context.Context) ([]line, error) {
	many, err := b.smallFiles(ctx)
	if err != nil {
		return nil, err
	}
	tenth := b.files / 10
	few, err := b.input(fmt.Sprintf("files-%d", tenth), func(dir string) error { return writeSmallFiles(ctx, dir, tenth) })
	if err != nil {
		return nil, err
	}
	var ours, theirs, amongFew sample
	err = b.following(ctx, many, func(d *daemon) (err error) {
		ours, theirs, err = b.compare(ctx, func(p program) (sample, error) {
			if _, isOurs := p.(holdfast); isOurs {
				return whileChanged(many, b.files, func() (sample, error) { return d.backUpChanges(ctx) })
			}
			if _, err := b.backedUp(ctx, subject{p, many}); err != nil {
				return sample{}, err
			}
			return whileChanged(many, b.files, func() (sample, error) { return b.laterBackup(ctx, subject{p, many}) })
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	err = b.following(ctx, few, func(d *daemon) (err error) {
		take := func() (sample, error) {
			return whileChanged(few, tenth, func() (sample, error) { return d.backUpChanges(ctx) })
		}
		amongFew, _, err = b.alternate(take, take)
		return err
	})
	work := fmt.Sprintf("%d changes, %s, daemon running", changedFiles, b.smallLabel())
	return []line{
		faster(work, ours.elapsed, "restic", theirs.elapsed, 100),
		faster(work, ours.elapsed, "among "+humanize.Comma(int64(tenth)), amongFew.elapsed, 0.5),
	}, err
}

// whileChanged gives some files contents that no store has, takes a sample, and puts the contents back.
func whileChanged(source string, files int, take func() (sample, error)) (_ sample, err error) {
	for n := range changedFiles {
		path := smallFilePath(source, n*files/changedFiles)
		text, readErr := os.ReadFile(path)
		if readErr != nil {
			return sample{}, readErr
		}
		defer func() { err = errors.Join(err, os.WriteFile(path, text, 0o644)) }()
		if err := os.WriteFile(path, append([]byte(rand.Text()), text...), 0o644); err != nil {
			return sample{}, err
		}
	}
	return take()
}

// following runs a daemon with one dataset, which has had its full scan.
func (b *bench) following(ctx context.Context, source string, use func(*daemon) error) (err error) {
	d := &daemon{program: b.holdfast}
	if d.dir, err = b.freshDir(); err != nil {
		return err
	}
	settings := fmt.Appendf(nil, "host: {listen: \"127.0.0.1:0\"}\nverify: {schedule: never}\ndatasets: [{name: files, paths: [%q]}]\n", source)
	if err := os.WriteFile(filepath.Join(d.dir, "holdfast.yaml"), settings, 0o600); err != nil {
		return err
	}
	return d.serve(ctx, func() error {
		if err := execute(d.command(ctx, "backup", "files")); err != nil {
			return err
		}
		return use(d)
	})
}

func (d *daemon) backUpChanges(ctx context.Context) (sample, error) {
	if err := warm(ctx, filepath.Join(d.dir, "state"), func(path string) error { _ = readContents(path); return nil }); err != nil {
		return sample{}, err
	}
	var (
		printed bytes.Buffer
		made    api.BackupResult
	)
	cmd := d.command(ctx, "--json", "backup", "files")
	cmd.Stdout = &printed
	result, err := measure(cmd)
	if err = errors.Join(err, json.Unmarshal(printed.Bytes(), &made)); err == nil && (made.Scan != api.ScanChanges || made.Modified != changedFiles) {
		err = fmt.Errorf("the change feed should have given %d changes, but %v printed %s", changedFiles, cmd, &printed)
	}
	return result, err
}
