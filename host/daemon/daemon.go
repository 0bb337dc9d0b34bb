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
	"syscall"
	"time"

	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/memory"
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

// signalsMax signals can wait to be passed on.
const signalsMax = 16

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
	signals := make(chan os.Signal, signalsMax)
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
		if err := (&child{Options: options, link: link, reloads: make(chan struct{}, 1)}).run(ctx, signals); err != nil {
			link.Send(supervisor.Message{Kind: supervisor.Failed, Error: err.Error(), MayPass: isDiskFull(err)})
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
	defer time.AfterFunc(memory.RestAfter, memory.Release).Stop() // what reading the settings took
	// The running program and not its file, which an upgrade may have replaced.
	return supervisor.Run(ctx, supervisor.Options{
		Program: "/proc/self/exe", Args: os.Args, Settings: packSettings(settings), Signals: signals, Log: options.Log,
	})
}

func isDiskFull(err error) bool {
	return errors.Is(err, events.ErrFull) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
