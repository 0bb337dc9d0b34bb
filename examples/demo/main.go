// Demo runs a primary and a standby on the loopback interface, with sample data, until it is interrupted.
//
// It uses only the commands that a user has, and keeps everything in one temporary directory, which it removes.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	// rounds of edits and backups are the history that the demo begins with.
	rounds = 5
	// editEvery gives the replica and the schedule something to do afterwards.
	editEvery = 10 * time.Second
)

const primarySettings = `agent:
  allowed_paths: ["ROOT/primary/srv"]
vaults:
  - {name: second-disk, path: "ROOT/second-disk"}
profiles:
  - {name: office, schedule: "@every 2m", keep: {last: 24, daily: 14}}
datasets:
  - {name: projects, profile: office, paths: ["ROOT/primary/srv/projects"], exclude: ["*.tmp"], replicate: true, vaults: [second-disk]}
  - {name: homes, paths: ["ROOT/primary/srv/homes"], schedule: "@hourly", keep: {last: 24, weekly: 8}, replicate: true}
  - {name: media, paths: ["ROOT/primary/srv/media"], schedule: "@daily", keep: {daily: 7}, vaults: [second-disk]}
`

const standbySettings = `replicas:
  - {dataset: projects, path: "ROOT/standby/srv/projects"}
  - {dataset: homes, path: "ROOT/standby/srv/homes"}
`

func main() {
	program := flag.String("holdfast", "bin/holdfast", "the `program` to run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *program)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, program string) (err error) {
	if program, err = filepath.Abs(program); err != nil {
		return err
	}
	root, err := os.MkdirTemp("", "holdfast-demo-")
	if err != nil {
		return err
	}
	primary, standby := newHost(program, root, "primary"), newHost(program, root, "standby")
	defer func() {
		if ctx.Err() != nil {
			err = nil // that is how a demo ends
		}
		if err = errors.Join(err, primary.stop(), standby.stop(), os.RemoveAll(root)); err == nil {
			fmt.Println("\nThe demo has stopped, and its files are removed.")
		}
	}()

	fmt.Println("Making sample data, and starting two hosts...")
	data, password := newSample(filepath.Join(primary.dir, "srv")), strings.ToLower(rand.Text())
	if err := errors.Join(data.create(), os.MkdirAll(filepath.Join(standby.dir, "srv"), 0o755)); err != nil {
		return err
	}
	if err := errors.Join(primary.start(ctx, primarySettings, password), standby.start(ctx, standbySettings, password)); err != nil {
		return err
	}
	if err := makeHistory(ctx, primary, standby, data); err != nil {
		return err
	}
	fmt.Printf(`
  console   %s
  standby   %s
  user      admin
  password  %s

The hosts sign their own certificates, so a browser asks once. For commands:

  export HOLDFAST_CONFIG=%s
  %s status

The sample files are in %s. Ctrl-C stops the demo and removes it all.
`, primary.url, standby.url, password, primary.file, program, data.root)
	return keepEditing(ctx, primary, standby, data)
}

// makeHistory pairs the hosts, and takes snapshots that differ.
func makeHistory(ctx context.Context, primary, standby *host, data *sample) error {
	token, err := primary.run(ctx, "", "invite", "standby")
	if err != nil {
		return err
	}
	if _, err := standby.run(ctx, token, "join", "-"); err != nil {
		return err
	}
	if err := primary.runAll(ctx, "vault init second-disk", "backup projects", "backup homes", "backup media"); err != nil {
		return err
	}
	for round := 1; round < rounds; round++ {
		if err := data.work(round); err != nil {
			return err
		}
		if err := primary.runAll(ctx, "backup projects", "backup homes"); err != nil {
			return err
		}
	}
	return primary.runAll(ctx, "backup media", "hold projects@2 --reason audit", "wait --timeout 2m")
}

func keepEditing(ctx context.Context, primary, standby *host, data *sample) error {
	for tick := time.Tick(editEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-primary.ended:
			return primary.failure()
		case <-standby.ended:
			return standby.failure()
		case <-tick:
			// Whoever tries the demo may have deleted the file, to restore it.
			if err := data.note(); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
	}
}
