package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

// addressed connects to the host, and through it to the satellite that --on names.
func (a *app) addressed(ctx context.Context, purpose host.Purpose) (*client.Client, error) {
	if a.on != "" && a.flags.Store != "" {
		return nil, usageError("--store cannot be used with --on, since each host has its own")
	}
	if a.on != "" && purpose == host.ReadStore {
		purpose = host.ReadJournal // which is where the satellites are known
	}
	c, err := a.connect(ctx, purpose)
	if err != nil {
		return nil, err
	}
	var once sync.Once
	c.Address(a.on, func(satellite string) {
		if a.on == "" {
			once.Do(func() { note("on satellite %s:", satellite) })
		}
	})
	return c, nil
}

// isForAnotherHost is asked by the commands that work only on their own machine.
func (a *app) isForAnotherHost() bool { return a.server != "" || a.on != "" }

// gathered returns a list of the host and of its satellites.
func gathered[T any](ctx context.Context, c *client.Client, fetch func(*client.Client) ([]T, error), hostOf func(*T) *string) ([]T, error) {
	items, missing, err := client.Gather(ctx, c, fetch, func(item *T, satellite string) { *hostOf(item) = satellite })
	for _, failure := range missing {
		note("warning: %v", failure)
	}
	return items, err
}

// emitByHost is emitTable with a first column for the satellite, if any item is of one.
func emitByHost[T any](a *app, values []T, hostOf func(*T) *string, header []string, cells func(T) []string) error {
	if !slices.ContainsFunc(values, func(value T) bool { return *hostOf(&value) != "" }) {
		return emitTable(a, values, header, cells)
	}
	return emitTable(a, values, append([]string{"HOST"}, header...), func(value T) []string {
		if satellite := *hostOf(&value); satellite != "" {
			return append([]string{satellite}, cells(value)...)
		}
		return append([]string{"-"}, cells(value)...)
	})
}

func hostOfJob(j *api.Job) *string         { return &j.Host }
func hostOfDataset(d *api.Dataset) *string { return &d.Host }

func allDatasets(c *client.Client, ctx context.Context) ([]api.Dataset, error) { //nolint:revive // the order of a method expression
	return gathered(ctx, c, func(c *client.Client) ([]api.Dataset, error) { return c.Datasets(ctx) }, hostOfDataset)
}

// andSatellites runs a wait on the host, and then on each of its satellites that answers.
func (a *app) andSatellites(wait func(*cobra.Command) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		if err := wait(command); err != nil {
			return err
		}
		var satellites []string
		err := a.connected(command.Context(), host.ReadJournal, func(ctx context.Context, c *client.Client) error {
			known, err := c.Satellites(ctx)
			for _, satellite := range known {
				// One that sends nothing holds up no wait for this host's work. One that does may owe the standby changes.
				if failure := c.Probe(ctx, satellite.Host); failure == nil {
					satellites = append(satellites, satellite.Host)
				} else if slices.ContainsFunc(satellite.Replicas, func(end api.ReplicaEnd) bool { return end.End == "source" }) {
					err = errors.Join(err, fmt.Errorf("the replicas of %s may not be current: %w", satellite.Host, failure))
				} else {
					note("warning: %s is left out: %v", satellite.Host, failure)
				}
			}
			return err
		})
		for _, a.on = range satellites {
			if failure := wait(command); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", a.on, failure))
			}
		}
		return err
	}
}
