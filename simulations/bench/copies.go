package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os/exec"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/holdfast/holdfast/simulations/relay"
)

const (
	inStepBytesMax = 200_000_000
	// restartBytesMax leaves room for handshakes and the sums that compare two indexes, and none for files.
	restartBytesMax = 256 << 10
	farRoundTrip    = 50 * time.Millisecond
)

// timeCopy takes one sample of a way to copy a source.
func (b *bench) timeCopy(ctx context.Context, source string, prepare func(*mirror) error, act func(*mirror) (sample, error)) (result sample, err error) {
	err = b.withMirror(source, func(m *mirror) (err error) {
		if err := errors.Join(prepare(m), warm(ctx, source, readContents)); err != nil {
			return err
		}
		result, err = act(m)
		return err
	})
	return result, err
}

func (b *bench) replicate(ctx context.Context, source string, options pairOptions) (sample, error) {
	return b.timeCopy(ctx, source, func(m *mirror) error { return m.pair(ctx, b.holdfast, options) }, func(m *mirror) (sample, error) {
		result, err := m.firstCopy(ctx)
		_, primary, errPrimary := usageOf([]int{m.primary.status.PID})
		_, standby, errStandby := usageOf([]int{m.standby.status.PID})
		log.Printf("%9v  first copy, with %v of CPU on the primary and %v on the standby", result.elapsed.Round(time.Millisecond),
			primary.Round(time.Millisecond), standby.Round(time.Millisecond))
		return result, errors.Join(err, errPrimary, errStandby, m.requireEqual(ctx))
	})
}

func (b *bench) copyRow(ctx context.Context) ([]line, error) {
	source, label, err := b.sourceTree(ctx)
	if err != nil {
		return nil, err
	}
	var url string
	ours, theirs, err := b.alternate(
		func() (sample, error) { return b.replicate(ctx, source, pairOptions{}) },
		func() (sample, error) {
			return b.timeCopy(ctx, source, func(m *mirror) (err error) { url, err = m.rsyncDaemon(ctx); return err }, func(*mirror) (sample, error) {
				return measure(exec.CommandContext(ctx, "rsync", "-aHAXS", source+"/", url))
			})
		},
	)
	if err != nil {
		return nil, err
	}
	bare, packed, err := b.alternate(
		func() (sample, error) {
			return b.timeCopy(ctx, source, func(*mirror) error { return nil }, func(m *mirror) (sample, error) { return bareLoop(m.source, m.target) })
		},
		func() (sample, error) { return b.replicate(ctx, source, pairOptions{replication: "compress: true"}) },
	)
	// One of the two targets is enough. rsync neither compresses nor encrypts.
	work := "first copy, " + label + ", synced"
	return []line{
		faster(work, ours.elapsed, "rsync", theirs.elapsed, 2),
		faster("or else, the same", ours.elapsed, "bare loop", bare.elapsed, 0.8),
		faster(work+", with compress: true", packed.elapsed, "rsync", theirs.elapsed, 2),
	}, err
}

// inStepRow takes the most memory that either side has, supervisor included, while it is idle after the first copy.
func (b *bench) inStepRow(ctx context.Context) (lines []line, err error) {
	source, err := b.smallFiles(ctx)
	if err != nil {
		return nil, err
	}
	err = b.withMirror(source, func(m *mirror) error {
		if err := m.inStep(ctx, b.holdfast, pairOptions{relayed: true}); err != nil {
			return err
		}
		sites, most := []*site{m.primary, m.standby}, make([]uint64, 2)
		began := time.Now()
		err := poll(ctx, min(b.idle/10, 500*time.Millisecond), func() bool {
			for i, s := range sites {
				if resident, _, err := usageOf([]int{s.supervisor.Process.Pid, s.status.PID}); err == nil && time.Since(began) > b.idle/2 {
					most[i] = max(most[i], resident)
				}
			}
			return time.Since(began) > b.idle
		})
		for i, side := range []string{"primary", "standby"} {
			if most[i] == 0 {
				return errors.Join(err, fmt.Errorf("the %s has gone", side))
			}
			work := fmt.Sprintf("RSS of the %s, %s in step", side, b.smallLabel())
			lines = append(lines, line{work, humanize.Bytes(most[i]), "limit " + humanize.Bytes(inStepBytesMax), inStepBytesMax / float64(most[i]), 1})
		}
		err = errors.Join(err, m.primary.stop(), m.standby.stop())
		before := m.link.Bytes()
		err = errors.Join(err, m.startSite(ctx, m.standby), m.startSite(ctx, m.primary), execute(m.primary.command(ctx, "wait")))
		lines = append(lines, within("on the wire after a restart of both", uint64(m.link.Bytes()-before), restartBytesMax))
		return errors.Join(err, m.requireEqual(ctx))
	})
	return lines, err
}

func (b *bench) distanceRow(ctx context.Context) ([]line, error) {
	source, err := b.largeFile()
	if err != nil {
		return nil, err
	}
	ours, raw, err := b.alternate(
		func() (sample, error) {
			return b.replicate(ctx, source, pairOptions{relayed: true, roundTrip: farRoundTrip})
		},
		func() (sample, error) { return rawStream(int64(b.largeMiB) << 20) },
	)
	work := fmt.Sprintf("a %s file at %v round trip, through a relay", b.largeLabel(), farRoundTrip)
	return []line{faster(work, ours.elapsed, "one TCP stream", raw.elapsed, 0.8)}, err
}

// rawStream times zeros from memory to nowhere, through the same kind of relay.
func rawStream(size int64) (sample, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return sample{}, err
	}
	defer listener.Close()
	link, err := relay.Start(listener.Addr().String(), farRoundTrip)
	if err != nil {
		return sample{}, err
	}
	defer link.Close()
	began := time.Now()
	near, err := net.Dial("tcp", link.Address())
	if err != nil {
		return sample{}, err
	}
	go func() {
		defer near.Close() // which the far end takes for too few bytes, if it is early
		zeros := make([]byte, 1<<20)
		for sent, err := 0, error(nil); err == nil && int64(sent) < size; sent += len(zeros) {
			_, err = near.Write(zeros)
		}
	}()
	far, err := listener.Accept()
	if err != nil {
		return sample{}, err
	}
	defer far.Close()
	_, err = io.CopyN(io.Discard, far, size)
	return sample{elapsed: time.Since(began)}, err
}
