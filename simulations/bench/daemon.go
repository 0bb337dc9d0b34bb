package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

const (
	daemonDatasets  = 100
	filesPerDataset = 10
	startTimeout    = time.Minute
)

// A daemon is "holdfast serve" with many small datasets, each of which has a schedule and a snapshot.
type daemon struct {
	program, dir string
	supervisor   *exec.Cmd
	// status is as it was at the start.
	status api.Status
}

func datasetName(i int) string { return "d" + strconv.Itoa(i%daemonDatasets) }

// withDaemon runs a row against a new daemon.
func (b *bench) withDaemon(ctx context.Context, row func(*daemon) ([]line, error)) (lines []line, err error) {
	d := &daemon{program: b.holdfast}
	if d.dir, err = b.freshDir(); err != nil {
		return nil, err
	}
	if err := d.writeInputs(ctx); err != nil {
		return nil, err
	}
	err = d.serve(ctx, func() (err error) {
		for i := range daemonDatasets {
			if err := execute(d.command(ctx, "backup", datasetName(i))); err != nil {
				return err
			}
		}
		lines, err = row(d)
		return err
	})
	return lines, err
}

// serve starts the daemon, and stops it once it has been used.
func (d *daemon) serve(ctx context.Context, use func() error) (err error) {
	var output bytes.Buffer
	d.supervisor = d.command(context.WithoutCancel(ctx), "serve")
	d.supervisor.Stderr = &output
	if err := d.supervisor.Start(); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, d.supervisor.Process.Signal(syscall.SIGTERM), d.supervisor.Wait()); err != nil {
			err = fmt.Errorf("%w\n%s", err, output.Bytes()[max(0, output.Len()-2000):])
		}
	}()
	for deadline := time.Now().Add(startTimeout); !d.status.Daemon; time.Sleep(50 * time.Millisecond) {
		text, _ := d.command(ctx, "status", "--json").Output() // it fails until the daemon is there
		if err := json.Unmarshal(text, &d.status); ctx.Err() != nil || time.Now().After(deadline) {
			return errors.Join(errors.New("the daemon did not answer"), err)
		}
	}
	return use()
}

func (d *daemon) writeInputs(ctx context.Context) error {
	// Daily, at an hour that is half a day off, so that no run falls into a measurement.
	schedule := fmt.Sprintf("0 %d * * *", (time.Now().Hour()+12)%24)
	text := fmt.Appendf(nil, "host: {listen: \"127.0.0.1:0\"}\nverify: {schedule: %q}\ndatasets:\n", schedule)
	for i := range daemonDatasets {
		source := filepath.Join(d.dir, datasetName(i))
		if err := errors.Join(os.Mkdir(source, 0o755), writeSmallFiles(ctx, source, filesPerDataset)); err != nil {
			return err
		}
		text = fmt.Appendf(text, "  - {name: %s, paths: [%q], schedule: %q}\n", datasetName(i), source, schedule)
	}
	return os.WriteFile(filepath.Join(d.dir, "holdfast.yaml"), text, 0o600)
}

func (d *daemon) command(ctx context.Context, args ...string) *exec.Cmd {
	return holdfast(d.program).at(ctx, d.dir, args...)
}
