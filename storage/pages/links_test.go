package pages_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/pages"
)

// tangle is a few files with many names, and the marks that a watcher has made and nobody has taken up.
type tangle struct {
	*rig
	random *rand.Rand
	dirs   []string
	marks  []pages.Scope
}

func (g *tangle) anyName() string {
	return fmt.Sprint(g.dirs[g.random.IntN(len(g.dirs))], "/", g.random.IntN(3))
}

// edit does nothing where the names that it draws do not suit.
func (g *tangle) edit() {
	name, other := g.anyName(), g.anyName()
	switch g.random.IntN(10) {
	case 0:
		g.write(name, trees.Noise(g.random.Uint64(), []int{10, 200_000}[g.random.IntN(2)]))
	case 1:
		_ = os.Chmod(g.path(name), 0o600|os.FileMode(g.random.IntN(2))<<5)
	case 2, 3, 4, 5:
		_ = os.Link(g.path(name), g.path(other))
	case 6:
		_ = os.Remove(g.path(name))
	case 7, 8:
		_ = os.Rename(g.path(name), g.path(other))
	default:
		name, other = filepath.Dir(name), fmt.Sprint(g.random.IntN(1000))
		if os.Rename(g.path(name), g.path(other)) == nil {
			g.dirs[slices.Index(g.dirs, name)] = other
			g.marks = append(g.marks, pages.Scope{Path: other, Deep: true})
		}
	}
	g.marks = append(g.marks, pages.Scope{Path: name}, pages.Scope{Path: other})
}

// step compares some of the marks, and sends what it has found after the source has changed again.
func (g *tangle) step() {
	g.random.Shuffle(len(g.marks), func(i, j int) { g.marks[i], g.marks[j] = g.marks[j], g.marks[i] })
	taken := g.random.IntN(len(g.marks) + 1)
	changes := g.compare(g.marks[:taken]...)
	g.marks = g.marks[taken:]
	g.edit()
	result, err := g.lane.Send(g.t.Context(), g.source, changes, nil)
	must(g.t, err)
	g.marks = append(g.marks, result.Again...)
}

func TestHardLinksStayJoinedInWhateverOrderTheirNamesAreSent(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		g := &tangle{rig: newRig(t).start(), random: rand.New(rand.NewPCG(seed, 0)), dirs: []string{"a", "b", "c"}}
		for _, dir := range g.dirs {
			g.write(dir+"/0", []byte(dir))
		}
		for range 12 {
			g.mirror()
			for range 5 {
				g.edit()
				g.edit()
				g.step()
			}
		}
		g.mirror()
	})
}

func TestANameThatWaitsToBeLinkedAgainDoesNotLead(t *testing.T) {
	r := newRig(t).start()
	r.write("a/first", []byte("text"))
	must(t, os.Link(r.path("a/first"), r.path("second")))
	r.mirror()
	// The standby gets a second copy, since the only name that it has of the file is in a directory that has moved.
	must(t, os.Remove(filepath.Join(r.to, "second")))
	r.audit()
	r.move("a", "b")
	_, err := r.lane.Send(t.Context(), r.source, []pages.Change{{Kind: pages.Added, Path: "second"}}, nil)
	must(t, err)
	r.mirror()
}
