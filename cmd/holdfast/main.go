// Holdfast protects a Linux file server. Each command has a file here, in which it parses, calls the API and prints.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/host/memory"
)

// The exit statuses other than 0.
const (
	exitFailed     = 1
	exitUsage      = 2
	exitIncomplete = 3
)

// Why a command's context ends.
var (
	errInterrupted = errors.New("interrupted")
	errTerminated  = errors.New("terminated")
)

func main() { os.Exit(run()) }

func run() int {
	memory.Pace()
	a := newApp()
	command, err := a.root().ExecuteContextC(untilSignal())
	if flushErr := a.out.Flush(); err == nil {
		err = flushErr
	}
	if err == nil {
		return 0
	}
	text := strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n\t", "\n  ") // cobra indents its suggestions with a tab
	fmt.Fprintln(os.Stderr, "holdfast:", strings.ReplaceAll(api.Printable(text), "\n", "\n  "))
	if !a.parsed {
		fmt.Fprintf(os.Stderr, "Run \"%s --help\" for its usage.\n", command.CommandPath())
		return exitUsage
	}
	return exitStatus(err)
}

// untilSignal returns a context that the first signal ends. A second one ends the process, which loses nothing either.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		received := <-signals
		signal.Reset(os.Interrupt, syscall.SIGTERM)
		if received == os.Interrupt {
			cancel(errInterrupted)
		}
		cancel(errTerminated)
	}()
	return ctx
}

// statusError is an error with an exit status of its own.
type statusError struct {
	error
	status int
}

func usageError(format string, arguments ...any) error {
	return statusError{fmt.Errorf(format, arguments...), exitUsage}
}

func incomplete(format string, arguments ...any) error {
	return statusError{fmt.Errorf(format, arguments...), exitIncomplete}
}

// worse joins the outcomes of two jobs. One that is merely incomplete does not hide that the other failed.
func worse(a, b error) error {
	if a != nil && b != nil && exitStatus(a) != exitStatus(b) {
		return statusError{errors.Join(a, b), exitFailed}
	}
	return errors.Join(a, b)
}

func exitStatus(err error) int {
	if own, ok := errors.AsType[statusError](err); ok {
		return own.status
	}
	switch {
	case errors.As(err, new(*config.Error)), errors.Is(err, client.ErrRemote),
		client.HasStatus(err, http.StatusBadRequest), client.HasStatus(err, http.StatusUnprocessableEntity):
		return exitUsage
	case errors.As(err, new(*client.IncompleteError)):
		return exitIncomplete
	default:
		return exitFailed
	}
}
