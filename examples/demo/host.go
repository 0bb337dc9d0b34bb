package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const pollEvery = 50 * time.Millisecond

// host is one daemon of the demo.
type host struct {
	program, root, name string
	dir, file, log      string
	url                 string

	daemon *exec.Cmd
	ended  chan struct{}
}

func newHost(program, root, name string) *host {
	dir := filepath.Join(root, name)
	return &host{
		program: program, root: root, name: name, ended: make(chan struct{}),
		dir: dir, file: filepath.Join(dir, "holdfast.yaml"), log: filepath.Join(dir, "log"),
	}
}

// start configures the host and its administrator, and returns once its daemon answers.
func (h *host) start(ctx context.Context, settings, password string) error {
	// The port is written down, so that the peer finds a host again after a restart.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	free.Close()
	text := fmt.Sprintf("state: %q\nhost: {name: %s, listen: %q}\n", filepath.Join(h.dir, "state"), h.name, free.Addr())
	if err := os.WriteFile(h.file, []byte(text+strings.ReplaceAll(settings, "ROOT", h.root)), 0o600); err != nil {
		return err
	}
	if _, err := h.run(ctx, password, "init", "--password-file", "-"); err != nil {
		return err
	}
	log, err := os.Create(h.log)
	if err != nil {
		return err
	}
	defer log.Close()
	daemon := h.command(context.WithoutCancel(ctx), "serve")
	daemon.Stderr = log
	if err := daemon.Start(); err != nil {
		return err
	}
	h.daemon = daemon
	go func() {
		_ = daemon.Wait() // its log says why
		close(h.ended)
	}()
	return h.await(ctx)
}

func (h *host) await(ctx context.Context) error {
	for {
		var status struct{ URL string }
		printed, _ := h.run(ctx, "", "status", "--json") // it fails while the standby is missing
		if json.Unmarshal([]byte(printed), &status) == nil && status.URL != "" {
			h.url = status.URL
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-h.ended:
			return h.failure()
		case <-time.After(pollEvery):
		}
	}
}

// command keeps away from any real Holdfast that the environment names. Its process is out of reach of Ctrl-C, so that the
// demo stops things in order, and does not outlive a demo that is killed.
func (h *host) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, h.program, args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HOLDFAST_") })
	command.Env = append(command.Env, "HOLDFAST_CONFIG="+h.file)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	return command
}

func (h *host) run(ctx context.Context, input string, args ...string) (string, error) {
	var complaint bytes.Buffer
	command := h.command(ctx, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &complaint
	printed, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: holdfast %s: %w\n%s", h.name, strings.Join(args, " "), err, &complaint)
	}
	return string(printed), err
}

func (h *host) runAll(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		if _, err := h.run(ctx, "", strings.Fields(line)...); err != nil {
			return err
		}
	}
	return nil
}

func (h *host) failure() error {
	log, _ := os.ReadFile(h.log) // without it, there is still the first line to say
	return fmt.Errorf("the %s has stopped:\n%s", h.name, log)
}

func (h *host) stop() error {
	if h.daemon == nil {
		return nil
	}
	_ = h.daemon.Process.Signal(syscall.SIGTERM) // it may have ended
	if <-h.ended; !h.daemon.ProcessState.Success() {
		return fmt.Errorf("the %s ended with %s", h.name, h.daemon.ProcessState)
	}
	return nil
}
