// Custom-daemon is Holdfast with a module of its own, which appends a line to a file for each message on a durable
// queue. The stock holdfast command works with it as with any daemon:
//
//	go run ./examples/custom-daemon -state /tmp/example -log /tmp/example.log &
//	holdfast --state /tmp/example status
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/daemon"
)

// logbook writes down when the daemon starts and stops. If its file cannot be written, the lines wait in the queue,
// through any number of restarts, and arrive in order once it can.
type logbook struct {
	module.Base
	path  string
	lines module.Stub
}

func (*logbook) Name() string { return "logbook" }

// Configure is the only phase in which queues and stubs can be created.
func (l *logbook) Configure(_ context.Context, host module.Host) (err error) {
	if l.path == "" {
		return errors.New("it needs -log FILE")
	}
	if err := host.CreateQueue("logbook", l.write); err != nil {
		return err
	}
	l.lines, err = host.CreateStub("logbook")
	return err
}

func (l *logbook) Start(ctx context.Context) error { return l.note(ctx, "started") }

// ShutDown can still post. The line is delivered now, or else after the next start.
func (l *logbook) ShutDown(ctx context.Context) error { return l.note(ctx, "stopped") }

func (l *logbook) note(ctx context.Context, what string) error {
	return l.lines.Post(ctx, module.Message{Topic: what, Body: []byte(time.Now().Format(time.RFC3339))})
}

// write may be given a message again after a crash. Its id lets a reader of the file tell.
func (l *logbook) write(_ context.Context, delivery module.Delivery) error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s %s %s\n", delivery.ID, delivery.Body, delivery.Topic)
	return errors.Join(err, file.Sync(), file.Close())
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "custom-daemon:", err)
		os.Exit(1)
	}
}

func run() error {
	var (
		flags config.Flags
		book  logbook
	)
	flag.StringVar(&flags.Config, "config", "", "Holdfast's configuration `file`")
	flag.StringVar(&flags.State, "state", "", "Holdfast's state `directory`")
	flag.StringVar(&book.path, "log", "", "the `file` to append to")
	flag.Parse()

	var modules module.Registry
	if err := modules.Add(&book); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return daemon.Run(ctx, daemon.Options{Flags: flags, Version: "example", Log: slog.Default(), Modules: &modules})
}
