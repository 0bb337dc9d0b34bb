package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

const (
	clients     = 64
	idleSamples = 21
	statusPause = 100 * time.Millisecond
)

// jobsRow times "holdfast status" from the first submission until the queue is empty.
func (b *bench) jobsRow(ctx context.Context) ([]line, error) {
	return b.withDaemon(ctx, func(d *daemon) ([]line, error) {
		remote, err := d.operator(ctx)
		if err != nil {
			return nil, err
		}
		idle, err := d.timeStatus(ctx, func(taken int) bool { return taken == idleSamples })
		if err != nil {
			return nil, err
		}
		var (
			ids   = make([]string, b.jobs)
			ended atomic.Bool
			took  time.Duration
			busy  sample
		)
		both, during := errgroup.WithContext(ctx)
		both.Go(func() (err error) {
			busy, err = d.timeStatus(during, func(int) bool { return ended.Load() })
			return err
		})
		both.Go(func() error {
			defer func(start time.Time) { took = time.Since(start); ended.Store(true) }(time.Now())
			if err := submitAll(during, remote, ids); err != nil {
				return err
			}
			return execute(d.command(during, "wait"))
		})
		if err := both.Wait(); err != nil {
			return nil, err
		}
		work := fmt.Sprintf("status beside %s jobs from %d clients, all done in %.1f s", humanize.Comma(int64(b.jobs)), clients, took.Seconds())
		return []line{faster(work, busy.elapsed, "idle", idle.elapsed, 1.0/5)}, checkAllDone(ctx, remote, ids)
	})
}

func (d *daemon) operator(ctx context.Context) (client.Remote, error) {
	err := execute(d.command(ctx, "access", "users", "set", "bench", "--role", "operator"))
	token, tokenErr := d.command(ctx, "access", "tokens", "create", "bench").Output()
	return client.Remote{URL: d.status.URL, Token: strings.TrimSpace(string(token))}, errors.Join(err, tokenErr)
}

// timeStatus returns the median of at least one run. Unlike measure, it syncs nothing: the writes are the daemon's.
func (d *daemon) timeStatus(ctx context.Context, enough func(taken int) bool) (sample, error) {
	var (
		samples []sample
		slowest time.Duration
	)
	for ; len(samples) == 0 || !enough(len(samples)); time.Sleep(statusPause) {
		start := time.Now()
		if err := execute(d.command(ctx, "status")); err != nil {
			return sample{}, err
		}
		elapsed := time.Since(start)
		samples, slowest = append(samples, sample{elapsed: elapsed}), max(slowest, elapsed)
	}
	log.Printf("status ran %d times: median %v, slowest %v", len(samples), median(samples).elapsed, slowest)
	return median(samples), nil
}

// submitAll gives each client a connection of its own, and fills in the ids of the jobs.
func submitAll(ctx context.Context, remote client.Remote, ids []string) error {
	all, ctx := errgroup.WithContext(ctx)
	for first := range clients {
		all.Go(func() error {
			c, err := client.ConnectRemote(ctx, remote)
			if err != nil {
				return err
			}
			for i := first; i < len(ids) && err == nil; i += clients {
				if ids[i], err = job.NewID(rand.Reader); err == nil {
					_, err = c.StartBackup(ctx, api.BackupRequest{Job: ids[i], Dataset: datasetName(i)})
				}
			}
			return errors.Join(err, c.Close(ctx))
		})
	}
	return all.Wait()
}

// checkAllDone wants each job to be done, and to have made exactly one snapshot.
func checkAllDone(ctx context.Context, remote client.Remote, ids []string) error {
	c, err := client.ConnectRemote(ctx, remote)
	if err != nil {
		return err
	}
	jobs, jobsErr := c.Jobs(ctx, api.JobFilter{Kind: "backup"})
	snapshots, err := c.Snapshots(ctx, "")
	if err := errors.Join(jobsErr, err, c.Close(ctx)); err != nil {
		return err
	}
	status, made := map[string]string{}, map[string]int{}
	for _, j := range jobs {
		status[j.Job] = j.Status
	}
	for _, snapshot := range snapshots {
		made[snapshot.Job]++
	}
	for _, id := range ids {
		if status[id] != "done" || made[id] != 1 {
			return fmt.Errorf("job %s has the status %q, and made %d snapshots", id, status[id], made[id])
		}
	}
	return nil
}
