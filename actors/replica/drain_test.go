package replica

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast/holdfast/storage/watch"
)

// scripted is a watcher that reports only what its test says.
type scripted struct{}

func (scripted) Incomplete() error { return nil }
func (scripted) Rewatch()          {}
func (scripted) Close() error      { return nil }

func TestADrainWaitsForChangesThatARenameTakesAwayFromIt(t *testing.T) {
	t.Parallel()
	for _, wasSent := range []bool{true, false} {
		t.Run(fmt.Sprint("the standby has the directory: ", wasSent), func(t *testing.T) {
			standby := startHost(t, nil, nil)
			reports := make(chan func(string, watch.Kind), 1)
			var onRead atomic.Pointer[func()]
			primary := startHost(t, standby, func(options watch.Options) (Watcher, error) {
				options.Report("", watch.Tree)
				reports <- options.Report
				return scripted{}, nil
			}, func(options *Options) {
				options.StampClock = func() time.Time {
					if act := onRead.Load(); act != nil {
						(*act)()
					}
					return time.Now().Add(time.Second)
				}
			})
			report := <-reports
			if wasSent {
				primary.write("old/file", []byte("earlier"))
			}
			primary.must(primary.Drain(t.Context(), "d"))
			primary.write("old/file", []byte("before the call"))

			// The directory moves when the scan has found the change and the first transfer begins. The work on its new
			// name then takes longer than all else.
			running := end(primary.Service, primary.senders, "d")
			onRead.Store(new(func() {
				running.mu.Lock()
				sending := running.session.sending > 0
				running.mu.Unlock()
				if !sending || onRead.Swap(nil) == nil {
					return
				}
				if err := os.Rename(filepath.Join(primary.dir, "old"), filepath.Join(primary.dir, "new")); err != nil {
					t.Error(err)
				}
				report("old", watch.Vanished)
				var late *claim
				running.update(func() { late = running.claim(running.now(), 1) })
				running.after(20*holdStep, func() {
					running.fresh.add(late.since, watch.Mark{Path: "new", Deep: true})
					running.settle(late)
				})
			}))
			primary.must(primary.Drain(t.Context(), "d"))
			if got := string(standby.read("new/file")); got != "before the call" {
				t.Errorf("the standby has %q under the new name, and %q under the old", got, standby.read("old/file"))
			}
		})
	}
}
