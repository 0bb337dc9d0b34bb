package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

const (
	waitPauseMin = 5 * time.Millisecond
	waitPauseMax = 200 * time.Millisecond
	// unattendedMax is how long jobs may have no host: one command may be taking over from another, or a daemon starting.
	unattendedMax = 2 * time.Second
	// waitGrace is how long after its timeout a wait still listens for the host to say what is in the way.
	waitGrace = 5 * time.Second
)

func (a *app) wait() *cobra.Command {
	var timeout config.Duration
	began := time.Now()
	command := &cobra.Command{
		Use:   "wait",
		Short: "Return when no job is queued, running or waiting, and every replica has all changes so far",
		Args:  exactly(),
		RunE: a.andSatellites(func(command *cobra.Command) error {
			ctx, deadline := command.Context(), time.Time{}
			if timeout > 0 {
				var cancel context.CancelFunc
				deadline = began.Add(time.Duration(timeout))
				ctx, cancel = context.WithDeadlineCause(ctx, deadline.Add(waitGrace), errors.New("timed out, and the host does not answer"))
				defer cancel()
			}
			// The jobs come first, since some replicas follow their snapshots.
			err := a.awaitIdle(ctx, deadline)
			if err == nil {
				err = a.awaitReplicas(ctx, deadline)
			}
			if err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			return nil
		}),
	}
	command.Flags().Func("timeout", "give up after `DURATION`, such as 10m", parseInto(&timeout))
	return command
}

// awaitIdle looks at least once, however short the time. Without a host it lets go of the journal between looks, so that one can start.
func (a *app) awaitIdle(ctx context.Context, deadline time.Time) error {
	var queue api.Queue
	idle := func() bool { return queue.Queued+queue.Running+queue.Waiting == 0 }
	delay, attendedAt := waitPauseMin, time.Now()
	sleep := func() error {
		if !deadline.IsZero() && time.Now().After(deadline) {
			return fmt.Errorf("timed out with %d running, %d queued and %d waiting; \"holdfast jobs\" shows them", queue.Running, queue.Queued, queue.Waiting)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
		delay = min(2*delay, waitPauseMax)
		return context.Cause(ctx)
	}
	for {
		err := a.connected(ctx, host.ReadJournal, func(ctx context.Context, c *client.Client) error {
			for {
				seen, err := c.Queue(ctx)
				if err != nil {
					return err
				}
				if queue = seen; idle() || !queue.Attended {
					return nil
				}
				attendedAt = time.Now()
				if err := sleep(); err != nil {
					return err
				}
			}
		})
		if err != nil || idle() {
			return err
		}
		if time.Since(attendedAt) > unattendedMax {
			return errors.New(`there are unfinished jobs and nothing to run them; start "holdfast serve", or use "holdfast jobs retry"`)
		}
		if err := sleep(); err != nil {
			return err
		}
	}
}

func (a *app) awaitReplicas(ctx context.Context, deadline time.Time) error {
	var wait api.ReplicaWait
	if !deadline.IsZero() {
		wait.TimeoutSeconds = max(time.Until(deadline), time.Millisecond).Seconds()
	}
	return a.connected(ctx, host.ReadJournal, func(ctx context.Context, c *client.Client) error {
		_, err := c.AwaitReplicas(ctx, wait)
		return err
	})
}
