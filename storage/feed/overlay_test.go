package feed_test

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// withOverlay returns a dataset on a kernel whose overlays are silent, and a function that mounts one by a path to its upper.
func withOverlay(t *testing.T) (f *fixture, mountOverlay func(upper string) (unmount func())) {
	f = newFixture(t, testbed.Ext4, map[string]string{"upper/x": "", "plain/x": ""})
	f.hub.AssumeSilentOverlays(true)
	trees.Write(t, f.outside, map[string]string{"lower/y": "", "scratch/work/z": "", "merged/z": ""})
	return f, func(upper string) func() {
		mount(t, "overlay", f.outside+"/merged", "overlay", 0, fmt.Sprintf("lowerdir=%s/lower,workdir=%[1]s/scratch,upperdir=%s", f.outside, upper))
		return func() { must(t, unix.Unmount(f.outside+"/merged", unix.MNT_DETACH)) }
	}
}

func TestASilentOverlayThatComesAndGoesBetweenBackupsMeansAFullScan(t *testing.T) {
	f, mountOverlay := withOverlay(t)
	f.wantFull("first backup")
	mountOverlay(f.path("upper"))()
	f.wantFull("an overlay file system")
}

func TestTheUpperOfASilentOverlayFromBeforeTheFeedIsScannedOnceMore(t *testing.T) {
	f, mountOverlay := withOverlay(t)
	unmount := mountOverlay(f.path("upper"))
	f.wantFull("first backup")
	unmount()
	round := f.begin()
	defer round.Close()
	changes := round.Cut()
	if changes == nil { // some other overlay on this machine cannot be found
		testbed.WantIn(t, round.WhyFull().Error(), "cannot be found")
	} else if below, marked := changes[0].Names["upper"]; !marked || below != nil || len(changes[0].Names) != 1 {
		t.Errorf("the changes are %+v", changes[0])
	}
}

func TestASilentOverlayWhoseUpperCannotBeFoundMeansAFullScan(t *testing.T) {
	f, mountOverlay := withOverlay(t)
	t.Chdir(f.dir)
	mountOverlay("upper")
	f.wantFull("first backup")
	f.wantFull("cannot be found")
}
