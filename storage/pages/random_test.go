package pages_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/pages"
	"github.com/holdfast/holdfast/storage/standby"
)

var seeds = flag.Uint64("seeds", 4, "how many random trees each test tries")

func eachSeed(t *testing.T, test func(t *testing.T, seed uint64)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) })
	}
}

func TestTheReplicaFollowsRandomEdits(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		r := newRig(t)
		r.sending.Compression = pages.Compression(seed % 2)
		r.start()
		random := trees.NewRandom(t, r.from, seed)
		random.Grow(40)
		for range 6 {
			r.mirror()
			if audit := r.audit(); audit.Differences != 0 {
				t.Fatalf("the two indexes differ at %d paths", audit.Differences)
			}
			random.Edit(12)
		}
	})
}

// changedPaths are what a watcher would have marked.
func changedPaths(before, after trees.Tree) (scopes []pages.Scope) {
	for _, pair := range [][2]trees.Tree{{before, after}, {after, before}} {
		for _, path := range pair[0].Paths() {
			if pair[0][path] != pair[1][path] && path == "." {
				scopes = append(scopes, pages.Scope{})
			} else if pair[0][path] != pair[1][path] {
				scopes = append(scopes, pages.Scope{Path: path})
			}
		}
	}
	return scopes
}

func TestComparingOnlyTheChangedPathsIsEnough(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		r := newRig(t).start()
		random := trees.NewRandom(t, r.from, 100+seed)
		random.Grow(30)
		r.mirror()
		for range 6 {
			before := describe(t, r.from)
			random.Edit(4)
			r.mirror(append(changedPaths(before, describe(t, r.from)), pages.Scope{})...)
		}
	})
}

func TestDriftAndLostIndexesAreRepaired(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		r := newRig(t).start()
		random := trees.NewRandom(t, r.from, 200+seed)
		random.Grow(40)
		r.mirror()
		for round := range uint64(4) {
			r.stop()
			private := filepath.Join(r.to, standby.PrivateName)
			must(t, os.Rename(private, r.to+".private"))
			trees.NewRandom(t, r.to, seed*10+round).Edit(8)
			must(t, os.Rename(r.to+".private", private))
			random.Edit(4)
			if round&1 != 0 {
				must(t, os.RemoveAll(r.sending.State))
			}
			if round&2 != 0 {
				must(t, os.RemoveAll(r.standing.State))
			}
			r.start().mirror()
		}
	})
}

func TestLanesThatRaceWithEditsAndAuditsConverge(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		r := newRig(t).start()
		random := trees.NewRandom(t, r.from, 300+seed)
		random.Grow(40)
		var lanes sync.WaitGroup
		for number := range 3 {
			lane := r.connect(nil)
			lanes.Go(func() {
				for range 4 {
					var err error
					if number == 0 {
						_, err = lane.Audit(t.Context(), true)
					} else {
						err = lane.Mirror(t.Context(), r.source, everything, nil)
					}
					if err != nil && err != pages.ErrRestless { //nolint:errorlint // it is not wrapped
						t.Error(err)
					}
				}
			})
		}
		random.Edit(40)
		lanes.Wait()
		r.mirror()
	})
}
