// Package daemon is "holdfast serve": a supervisor, and the host as its child.
//
// A program that adds modules of its own calls Run from its main function. The stock commands work with it.
package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/supervisor"
	"github.com/holdfast/holdfast/storage/exclude"
)

// Options say how to run a daemon.
type Options struct {
	Flags   config.Flags
	Version string
	Log     *slog.Logger
	// Modules are started after Holdfast's own. They run in the child alone.
	Modules *module.Registry
}

// settingsFile is a configuration file as it was read.
type settingsFile struct {
	Path []byte
	Text []byte
}

func packSettings(settings *config.Config) []byte {
	packed, _ := json.Marshal(settingsFile{[]byte(settings.File), settings.Text}) // bytes always encode
	return packed
}

// Run runs the daemon until ctx ends, which the caller has SIGTERM and SIGINT bring about. It starts this same program
// again, with the same arguments, and there the same call is the host.
func Run(ctx context.Context, options Options) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	// A log that nobody reads any more must not end the backups.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	options.Flags.CheckExclude = exclude.Check
	link, err := supervisor.Parent()
	if err != nil {
		return err
	}
	if link != nil {
		// The supervisor reports the error, and decides what follows.
		if err := (&child{Options: options, link: link}).run(ctx, signals); err != nil {
			link.Send(supervisor.Message{Kind: supervisor.Failed, Error: err.Error()})
		}
		return nil
	}

	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	settings, err := config.Load(options.Flags)
	if err != nil {
		return err
	}
	claim, err := host.ClaimForDaemon(settings.State)
	if err != nil {
		return err
	}
	defer claim.Close()
	// The running program and not its file, which an upgrade may have replaced.
	return supervisor.Run(ctx, supervisor.Options{
		Program: "/proc/self/exe", Args: os.Args, Settings: packSettings(settings), Signals: signals, Log: options.Log,
	})
}

// journalPause is how often a host looks whether the command that has its journal has ended.
const journalPause = 20 * time.Millisecond

type child struct {
	Options
	link *supervisor.Link
	host atomic.Pointer[host.Host]
}

func (c *child) run(ctx context.Context, hangUps <-chan os.Signal) error {
	// The kernel has named this process "exe".
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)
	var file settingsFile
	if err := json.Unmarshal((<-c.link.Messages).Settings, &file); err != nil {
		return err
	}
	settings, err := config.LoadText(c.Flags, string(file.Path), file.Text)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reloads := make(chan struct{}, 1)
	go func() {
		defer cancel() // without its supervisor, the host stops
		c.listen(reloads)
	}()

	started, err := c.start(ctx, settings)
	if started == nil {
		return err
	}
	c.host.Store(started)
	c.reportReady(settings, nil)
	for {
		select {
		case <-ctx.Done():
			c.Log.Info("stopping")
			return started.Stop()
		case <-hangUps:
		case <-reloads:
		}
		_ = started.Reload(entity.WithCaller(ctx, "SIGHUP")) // which logs and reports its outcome
	}
}

func (c *child) reportReady(settings *config.Config, refusal error) {
	message := supervisor.Message{Kind: supervisor.Ready, Settings: packSettings(settings)}
	if refusal != nil {
		message.Error = "running with the settings from before: " + refusal.Error()
	}
	c.link.Send(message)
}

// start returns no host and no error if it is told to stop first.
func (c *child) start(ctx context.Context, settings *config.Config) (*host.Host, error) {
	options := host.Options{Config: settings, Purpose: host.Serve, Version: c.Version, Log: c.Log, Modules: c.Modules, Reloaded: c.reportReady}
	for attempt := 0; ; attempt++ {
		started, err := host.Start(ctx, options)
		switch {
		case err == nil:
			return started, nil
		case ctx.Err() != nil:
			return nil, nil
		case !errors.Is(err, events.ErrLocked):
			return nil, err
		case attempt == 0:
			c.Log.Info("waiting for the command that has the journal open")
		}
		time.Sleep(journalPause)
	}
}

// listen answers the supervisor until that has gone. A host that is starting counts as well: it may have a long journal.
func (c *child) listen(reloads chan<- struct{}) {
	for message := range c.link.Messages {
		switch message.Kind {
		case supervisor.Ping:
			var err error
			if started := c.host.Load(); started != nil {
				err = started.Health()
			}
			if err != nil {
				c.Log.Error("the host is not healthy", "error", err)
			} else {
				c.link.Send(supervisor.Message{Kind: supervisor.Pong})
			}
		case supervisor.Reload:
			select {
			case reloads <- struct{}{}:
			default:
			}
		default:
		}
	}
}
