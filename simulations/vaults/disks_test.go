package vaults

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

const diskBytes = 64 << 20

// twoDisks returns a site with a removable vault, and its two disks, of which the first is mounted.
func twoDisks(t *testing.T, vault string) (s *site, a, b *testbed.Disk) {
	b = testbed.Mount(t, testbed.Ext4, diskBytes)
	s = newSite(t, "fs1", "removable: true, path: "+b.Dir+vault, "")
	s.must("vault", "init", "v")
	b.Unmount()
	a = testbed.MountAt(t, testbed.Ext4, diskBytes, b.Dir)
	s.must("vault", "init", "v")
	return s, a, b
}

func TestTwoDisksTakeTurns(t *testing.T) {
	t.Parallel()
	s, a, b := twoDisks(t, "/holdfast")
	s.Up()
	s.backUp(1000)
	s.must("vault", "eject", "v")
	s.backUp(1000)
	s.must("wait")
	s.requireListed("1", "--vault", "v")
	a.Unmount()

	// While both are away nothing is pinned, awaited or written, and nobody is alarmed.
	s.backUp(1000)
	s.must("wait")
	s.must("status")
	s.requireListed("3")
	s.fails("not plugged in", "vault", "sync", "v")
	requireEmpty(t, a.Dir)

	b.MountAgain()
	s.awaitState("current")
	s.requireCurrent("3")
	s.backUp(1000)
	s.must("vault", "eject", "v")
	b.Unmount()

	a.MountAgain()
	s.awaitState("current")
	s.requireCurrent("1 4")
	if disks := s.vault().Disks; len(disks) != 2 || !disks[0].Present || disks[1].Present {
		t.Errorf("the disks are %+v", disks)
	}
	s.must("vault", "eject", "v")
}

func TestDiskSwappedDuringATransfer(t *testing.T) {
	t.Parallel()
	s, a, b := twoDisks(t, ", bandwidth_limit: 100KiB/s")
	s.Up()
	s.backUp(200 << 10)
	// The transfer has opened the first disk, and is waiting for its limit.
	testbed.WaitFor(t, "the transfer to hold its lock", func() bool { return holdsOpen(s.HostPID, filepath.Join(a.Dir, "lock")) || s.vault().State == "current" })
	a.Detach()
	requireEmpty(t, a.Dir)
	b.MountAgain()
	s.awaitState("current")
	s.requireCurrent("1")
	s.must("vault", "eject", "v")
	b.Unmount()
	requireEmpty(t, a.Dir)

	s.Stop()
	a.MountAgain()
	s.must("verify", "--vault", "v")
	s.configure("removable: true, path: "+a.Dir, "")
	s.sync()
	s.requireCurrent("1")
}

func holdsOpen(pid int, path string) bool {
	descriptors, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/fd/*")
	return slices.ContainsFunc(descriptors, func(descriptor string) bool { target, _ := os.Readlink(descriptor); return target == path })
}

func TestAbsenceRaisesTheAlarm(t *testing.T) {
	t.Parallel()
	dir := testbed.OpenDir(t)
	disk, notices := filepath.Join(dir, "disk"), filepath.Join(dir, "notices")
	s := newSite(t, "fs1", "removable: true, max_age: 1s, path: "+disk, `notify: [{command: [/bin/sh, -c, "/bin/cat >>`+notices+`"]}]`)
	s.must("vault", "init", "v")
	must(t, os.Rename(disk, disk+".away"))
	s.backUp(1000)
	s.Up()
	told := func(text string) int { all, _ := os.ReadFile(notices); return strings.Count(string(all), text) }
	testbed.WaitFor(t, "the alarm", func() bool { return told(`"event":"failure"`) > 0 })
	s.fails("plug in one of its disks", "status")
	if metrics := s.Get("/metrics"); !strings.Contains(metrics, `holdfast_vault_max_age_seconds{vault="v"} 1`) || strings.Contains(metrics, `lag_seconds{vault="v"} 0`) {
		t.Errorf("the metrics are:\n%s", metrics)
	}
	s.CrashHost()

	must(t, os.Rename(disk+".away", disk))
	testbed.WaitFor(t, "the recovery", func() bool { return told(`"event":"recovery"`) > 0 })
	s.must("status")
	var ids []string
	all, _ := os.ReadFile(notices)
	for _, notice := range testbed.DecodeLines[struct{ ID, Vault string }](t, string(all)) {
		ids = append(ids, notice.Vault+" "+notice.ID)
	}
	if ids = slices.Compact(ids); len(ids) != 2 || !strings.HasPrefix(ids[0], "v ") {
		t.Errorf("the notices are:\n%s", all)
	}
}

func TestFullVaultWaitsAndGoesOnFromWhatItHas(t *testing.T) {
	t.Parallel()
	disk := testbed.Mount(t, testbed.Tmpfs, 40<<20)
	filler := filepath.Join(disk.Dir, "filler")
	must(t, os.WriteFile(filler, make([]byte, 26<<20), 0o600))
	s := newSite(t, "fs1", "min_free: 1MiB, mirror: true, path: "+filepath.Join(disk.Dir, "vault"), "")
	s.must("vault", "init", "v")
	s.backUp(18 << 20)
	s.backUp(1000)
	s.fails("the store is full", "status")
	s.requireListed("", "--vault", "v")
	s.requireListed("1 2")

	must(t, os.Remove(filler))
	s.fails("waiting", "status")
	s.sync()
	var sent uint64
	for _, each := range testbed.DecodeLines[api.Job](t, s.must("jobs", "--kind", "vault", "--json")) {
		sent += testbed.DecodeLines[api.JobDetail](t, s.must("jobs", "show", each.Job, "--json"))[0].Vault.SentBytes
	}
	if sent < 18<<20 || sent > 19<<20 {
		t.Errorf("%d bytes were sent for 18 MiB", sent)
	}
	// The store's retention goes on once the vault has had the snapshot, and the mirror follows and frees the space.
	s.requireListed("2")
	s.requireCurrent("2")
	if size := bytesIn(disk.Dir); size > 1<<20 {
		t.Errorf("the mirror still takes %d bytes", size)
	}
}

func TestFixedVaultOutlastsAPowerCutAndAnAbsence(t *testing.T) {
	t.Parallel()
	disk := testbed.Mount(t, testbed.Ext4, diskBytes)
	s := newSite(t, "fs1", "path: "+disk.Dir, "")
	s.must("vault", "init", "v")
	s.backUp(1 << 20)
	disk.PowerCut()
	s.requireCurrent("1")

	disk.Unmount()
	s.backUp(1000)
	s.backUp(1000)
	requireEmpty(t, disk.Dir)
	s.requireListed("2 3")
	s.Up()
	s.fails("timed out", "wait", "--timeout", "1s")
	disk.MountAgain()
	s.must("wait")
	s.requireCurrent("1 2 3")
	s.requireListed("3")
	s.Stop()
}

func TestRepairBothWays(t *testing.T) {
	t.Parallel()
	vault := filepath.Join(testbed.OpenDir(t), "vault")
	s := newSite(t, "fs1", "path: "+vault, "")
	store := filepath.Join(s.State, "store")
	s.must("vault", "init", "v")
	s.backUp(300 << 10)
	record := func(in string) string { found, _ := filepath.Glob(in + "/snapshots/*/1"); return found[0] }

	for name, damage := range map[string]func(in string){
		"a tampered pack": func(in string) { flipBit(t, packsOf(t, in)[0]) },
		"a missing pack":  func(in string) { must(t, os.Remove(packsOf(t, in)[1])) },
		"swapped packs": func(in string) {
			packs := packsOf(t, in)
			must(t, errors.Join(os.Rename(packs[0], in+"/spare"), os.Rename(packs[1], packs[0]), os.Rename(in+"/spare", packs[1])))
		},
		"a tampered record":      func(in string) { flipBit(t, record(in)) },
		"a tampered format file": func(in string) { flipBit(t, in+"/format") },
	} {
		for in, flags := range map[string][]string{store: nil, vault: {"--vault", "v"}} {
			t.Logf("%s in %s", name, in)
			damage(in)
			s.fails("damage", append([]string{"verify"}, flags...)...)
			s.must(append([]string{"verify", "--repair"}, flags...)...)
			s.must(append([]string{"verify"}, flags...)...)
		}
	}
	s.backUp(1000)
	s.requireCurrent("1 2")

	// What both have lost is reported, and not made up.
	s.backUp(300 << 10)
	for _, in := range []string{store, vault} {
		for _, pack := range packsOf(t, in) {
			if bytesIn(pack) > 200<<10 {
				must(t, os.Remove(pack))
			}
		}
	}
	s.fails("cannot complete data@3", "verify", "--repair")
}

// A host that is rebuilt from the older of two disks must not lose what only the newer has.
func TestRecoveryFromTheOlderDisk(t *testing.T) {
	t.Parallel()
	disk := filepath.Join(testbed.OpenDir(t), "disk")
	swap := func(out, in string) { must(t, errors.Join(os.Rename(disk, disk+out), os.Rename(disk+in, disk))) }
	s := newSite(t, "fs1", "removable: true, keep: {last: 9}, path: "+disk, "")
	s.must("vault", "init", "v")
	s.backUp(1000)
	must(t, os.Rename(disk, disk+".older"))
	s.must("vault", "init", "v")
	s.backUp(1000)
	s.backUp(1000)
	s.burn()
	swap(".newer", ".older")

	s.must("recover", "--from", disk, "--key-file", s.key)
	s.must("restore", "data@latest", "--to", s.source)
	s.backUp(1000)
	s.requireCurrent("1 2")
	swap(".older", ".newer")
	s.fails("another snapshot as data@2", "vault", "sync", "v")
	s.backUp(1000)
	s.requireCurrent("1 2 3 4")
	s.must("status")
}

func TestRebuiltDaemonWaitsForTheRestore(t *testing.T) {
	t.Parallel()
	vault := filepath.Join(testbed.OpenDir(t), "vault")
	s := newSite(t, "fs1", "mirror: true, path: "+vault, `defaults: {schedule: "@every 1s"}`)
	trees.NewRandom(t, s.source, 1).Grow(60)
	s.must("vault", "init", "v")
	s.backUp(1000)
	held := s.burn()

	s.must("recover", "--from", vault, "--key-file", s.key)
	must(t, os.Mkdir(s.source, 0o755))
	s.Up()
	// The schedule of another dataset shows that slots have gone by.
	s.must("datasets", "set", "clock", "paths="+t.TempDir())
	testbed.WaitFor(t, "two slots", func() bool { return strings.Contains(s.must("snapshots", "clock"), "clock@2") })
	s.must("datasets", "delete", "clock")
	s.requireListed("1", "--vault", "v")

	s.must("restore", "data@latest", "--to", s.source)
	trees.Require(t, held, s.source)
	testbed.WaitFor(t, "the schedule to go on", func() bool {
		return slices.ContainsFunc(s.vault().Datasets, func(d api.VaultDataset) bool { return d.Snapshot != "" && d.Snapshot != "data@1" })
	})
	s.must("schedules", "pause", "data")
	s.must("wait")
	if newest := s.listed("--vault", "v"); newest == "1" {
		t.Errorf("the vault has %q", newest)
	}
}
