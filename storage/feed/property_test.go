package feed_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/storage/view"
)

var (
	seed   = flag.Uint64("seed", 1, "seeds the random operations")
	rounds = flag.Int("rounds", 24, "how many backups each file system gets")
)

func TestABackupFromTheFeedEqualsAFullScan(t *testing.T) {
	for i, c := range []struct {
		kind   testbed.Kind
		driver view.Driver
		window bool
	}{
		{testbed.Ext4, view.Direct, false},
		{testbed.Ext4, view.Direct, true},
		{testbed.XFS, view.Reflink, true},
		{testbed.Btrfs, view.Btrfs, false},
	} {
		t.Run(fmt.Sprintf("%s, %s, window %v", c.kind, c.driver, c.window), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, c.kind, nil)
			f.driver, f.window, f.source.Excludes = c.driver, c.window, []string{"*.tmp"}
			m := &meddler{Rand: rand.New(rand.NewPCG(*seed, uint64(i))), tops: []string{f.dir, f.outside}, done: map[string]int{}}
			defer m.close()
			defer func() {
				if t.Failed() {
					t.Logf("seed %d; the last operations:%v", *seed, m.log[max(0, len(m.log)-120):])
				}
			}()
			m.meddle(80) // which leaves files open and mapped from before there is a feed
			f.wantFull("first backup")
			for round := range *rounds {
				m.log = append(m.log, "\n== backup")
				m.meddle(1 + m.IntN(24))
				if round%3 == 2 {
					backUpWhileMeddling(f, m, round%2 == 0)
				} else {
					f.wantFromFeed()
				}
			}
			f.wantFromFeed()
			if len(m.done) < len(operations)*3/4 {
				t.Errorf("too few kinds of operation have succeeded: %v", m.done)
			}
		})
	}
}

// backUpWhileMeddling requires a view or a window to have the files as they were at its moment. Of a scan that races with
// changes nothing is required, but that the next backup makes up for it.
func backUpWhileMeddling(f *fixture, m *meddler, racing bool) {
	if racing && !f.window && f.driver == view.Direct {
		var meddling sync.WaitGroup
		f.afterFreeze = func() { meddling.Go(func() { m.meddleWithin(30) }) }
		f.backUp()
		meddling.Wait()
		f.afterFreeze = nil
		return
	}
	var want listing
	f.beforeFreeze = func() {
		m.meddle(8)
		f.age()
		want = f.scanInFull()
	}
	if f.window || f.driver == view.Btrfs {
		f.afterFreeze = func() { m.meddle(16) }
	}
	f.age()
	if f.backUp(); f.whyFull != nil {
		f.t.Fatalf("%s was a full scan: %v", f.latest.Name(), f.whyFull)
	}
	f.want(want)
	f.beforeFreeze, f.afterFreeze = nil, nil
}

// meddleWithin leaves the dataset's directory where it is, without which a backup fails.
func (m *meddler) meddleWithin(times int) {
	m.rooted = true
	m.meddle(times)
	m.rooted = false
}
