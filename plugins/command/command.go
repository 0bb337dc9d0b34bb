// Package command runs the commands that a configuration names: hooks, notices, the exec plug-in and the exec volume driver.
//
// A command runs in a process group of its own, all of which is killed when its time is up. Its output is bounded. No
// error or message repeats its arguments, which may hold a secret.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// A Command is a program to run, without a shell.
type Command struct {
	// Line is the program and its arguments.
	Line []string
	// Env is added to this process's environment, as KEY=value.
	Env   []string
	Stdin []byte
	// Timeout is no limit if zero.
	Timeout time.Duration
	// Log receives the first LinesMax lines of output. If nil, they are dropped, and errors quote none.
	Log *slog.Logger
	// Started, if set, is told the id of the process group.
	Started func(group int)
}

// Run runs the command to its end. What a command leaves running when it exits is left alone: it may have started a service.
func (c Command) Run(ctx context.Context) error {
	if len(c.Line) == 0 {
		return errors.New("the command is empty")
	}
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("it took over %v", c.Timeout))
		defer cancel()
	}
	output := NewLines(c.Log)
	err := c.run(ctx, output)
	last := output.Finish()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s was killed: %w", c.Line[0], context.Cause(ctx))
	case last != "":
		return fmt.Errorf("%s failed: %w: %s", c.Line[0], err, last)
	default:
		return fmt.Errorf("%s failed: %w", c.Line[0], err)
	}
}

func (c Command) run(ctx context.Context, output io.Writer) error {
	writer, finish, err := Gather(output)
	if err != nil {
		return err
	}
	process := exec.CommandContext(ctx, c.Line[0], c.Line[1:]...)
	process.Env = append(os.Environ(), c.Env...)
	process.Stdout, process.Stderr = writer, writer
	if c.Stdin != nil {
		process.Stdin = bytes.NewReader(c.Stdin)
	}
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }
	process.WaitDelay = time.Second
	err = process.Start()
	writer.Close()
	if err != nil {
		return err
	}
	if c.Started != nil {
		c.Started(process.Process.Pid)
	}
	defer finish()
	return wait(ctx, process)
}

// unkillableAfter is how long a killed command is waited for. One that writes to a frozen file system does not die
// until the thaw, which may be what comes next.
const unkillableAfter = 2 * time.Second

func wait(ctx context.Context, process *exec.Cmd) (err error) {
	ended := make(chan error, 1)
	go func() { ended <- process.Wait() }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		select {
		case err = <-ended:
		case <-time.After(unkillableAfter):
			err = ctx.Err()
		}
	}
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return err
}
