package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const (
	idleBytesMax = 80_000_000
	// idleShareMax is "no measurable CPU": less than the 0.1% of a core that top can show.
	idleShareMax = 0.001
)

// idleRow watches supervisor and host for a while. The pages that they share count twice.
func (b *bench) idleRow(ctx context.Context) ([]line, error) {
	return b.withDaemon(ctx, func(d *daemon) ([]line, error) {
		pids := []int{d.supervisor.Process.Pid, d.status.PID}
		_, before, err := usageOf(pids)
		select {
		case <-time.After(b.idle):
		case <-ctx.Done():
		}
		resident, after, laterErr := usageOf(pids)
		share := (after - before).Seconds() / b.idle.Seconds()
		work := fmt.Sprintf("idle daemon, %d scheduled datasets", daemonDatasets)
		return []line{
			{"RSS, " + work, humanize.Bytes(resident), "limit " + humanize.Bytes(idleBytesMax), idleBytesMax / float64(resident), 1},
			{
				fmt.Sprintf("CPU over %s, %s", b.idle, work), fmt.Sprintf("%.3f%% of a core", 100*share),
				fmt.Sprintf("limit %.1f%%", 100*idleShareMax), idleShareMax / share, 1,
			},
		}, errors.Join(err, laterErr, ctx.Err())
	})
}

// usageOf adds up the memory that some processes have now, and the processor time that they have had.
func usageOf(pids []int) (residentBytes uint64, cpu time.Duration, err error) {
	for _, pid := range pids {
		var (
			mapped, resident uint64
			used             unix.Timespec
		)
		text, readErr := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		_, scanErr := fmt.Sscan(string(text), &mapped, &resident)
		// This is clock_getcpuclockid(3). The times in /proc are only in hundredths of a second.
		clock := int32(^pid<<3 | 2)
		err = errors.Join(err, readErr, scanErr, unix.ClockGettime(clock, &used))
		residentBytes, cpu = residentBytes+resident*uint64(os.Getpagesize()), cpu+time.Duration(used.Nano())
	}
	return residentBytes, cpu, err
}
