package vaults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func move(t *testing.T, from, to string) { must(t, os.Rename(from, to)) }

// lostWithTwoVaults returns a site that has burnt, a disk that has got to data@1, and a mirror "v" that has got to data@3.
func lostWithTwoVaults(t *testing.T) (s *site, disk, mirror string, held trees.Tree) {
	dir := testbed.OpenDir(t)
	s, disk, mirror = newSite(t, "fs1", "", ""), filepath.Join(dir, "disk"), filepath.Join(dir, "mirror")
	s.Configure(s.host + fmt.Sprintf(`vaults: [{name: v, path: %s, mirror: true, key_file: %s}, {name: usb, path: %s, removable: true, key_file: %[2]s}]
datasets: [{name: data, paths: [%[4]s], vaults: [v, usb]}]`, mirror, s.key, disk, s.source))
	s.must("vault", "init", "v")
	s.must("vault", "init", "usb")
	trees.NewRandom(t, s.source, 1).Grow(10)
	s.backUp(1000)
	move(t, disk, disk+".away")
	s.backUp(1000)
	s.backUp(1000)
	move(t, disk+".away", disk)
	return s, disk, mirror, s.burn()
}

func (s *site) requireSaid(want string, args ...string) {
	s.t.Helper()
	if said := s.must(args...); !strings.Contains(said, want) {
		s.t.Fatalf("%q does not say %q:\n%s", args, want, said)
	}
}

func TestRecoveryGoesOnFromTheNewestVaultInReach(t *testing.T) {
	t.Parallel()
	s, disk, _, held := lostWithTwoVaults(t)
	s.requireSaid("holdfast restore data@3", "recover", "--from", disk, "--key-file", s.key)
	s.must("restore", "data@3", "--to", s.source)
	trees.Require(t, held, s.source)
	s.backUp(1000)
	s.requireCurrent("1 2 3 4")
}

func TestMirrorKeepsAnotherSnapshotUnderAForgottenNumber(t *testing.T) {
	t.Parallel()
	s, disk, mirror, _ := lostWithTwoVaults(t)
	move(t, mirror, mirror+".away")
	s.requireSaid("vault v cannot be opened", "recover", "--from", disk, "--key-file", s.key)
	s.must("restore", "data@latest", "--to", s.source)
	move(t, mirror+".away", mirror)
	s.backUp(1000)
	s.must("forget", "data@2")
	s.backUp(1000)
	s.requireCurrent("1 2 3 4")
}

func TestRepairBringsBackWhatWasLostAndNotWhatWasForgotten(t *testing.T) {
	t.Parallel()
	s, disk, mirror, held := lostWithTwoVaults(t)
	move(t, mirror, mirror+".away")
	s.must("recover", "--from", disk, "--key-file", s.key)
	move(t, mirror+".away", mirror)
	s.requireSaid("data@1, data@2, data@3", "verify", "--repair")
	must(t, os.Mkdir(s.source, 0o755))
	s.fails("restore it first", "backup", "data")

	s.must("vault", "sync", "usb")
	s.must("vault", "sync", "v")
	s.must("forget", "data@1")
	records, err := filepath.Glob(s.State + "/store/snapshots/*/3")
	must(t, err)
	must(t, os.Remove(records[0]))
	s.must("verify", "--repair")
	s.requireListed("2 3")
	s.must("restore", "data@3", "--to", s.source)
	trees.Require(t, held, s.source)
}

// It takes no key to name a file in a vault.
func TestStrayNumberInAVaultDoesNotReachTheStore(t *testing.T) {
	t.Parallel()
	vault := filepath.Join(testbed.OpenDir(t), "vault")
	s := newSite(t, "fs1", "path: "+vault, "")
	s.must("vault", "init", "v")
	s.backUp(1000)
	heads, err := filepath.Glob(vault + "/datasets/*")
	must(t, err)
	must(t, os.WriteFile(heads[0]+"/9223372036854775807", nil, 0o600))
	s.fails("no backup wrote", "vault", "sync", "v")
	s.backUp(1000)
	s.requireListed("2")

	s.burn()
	s.requireSaid("the next is number 2", "recover", "--from", vault, "--key-file", s.key)
}

func TestRecoveryWithEarlierSettingsAndWithoutTheirPrograms(t *testing.T) {
	t.Parallel()
	dir := testbed.OpenDir(t)
	vault, program := "path: "+filepath.Join(dir, "vault"), filepath.Join(dir, "app-ctl")
	s := newSite(t, "fs1", vault, "defaults: {hooks: [{when: before-restore, command: ["+program+"]}]}")
	s.must("vault", "init", "v")
	s.backUp(1000)
	s.configure(vault, "defaults: {exclude: [planted]}")
	s.sync()
	held := s.burn()

	recovery := []string{"recover", "--from", filepath.Join(dir, "vault"), "--key-file", s.key, "--settings"}
	s.fails("no settings", append(recovery, "9")...)
	s.requireSaid("the program "+program, append(recovery, "1")...)
	s.requireSaid("--to "+s.source+" --no-hooks", append(recovery, "1")...)
	s.must("restore", "data@1", "--to", s.source, "--no-hooks")
	trees.Require(t, held, s.source)
}
