package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestManyCommandsAtOnceOnANewState(t *testing.T) {
	s := newSite(t)
	s.addNoise("", 20, 50_000)
	const rounds = 6
	var same, others []*testbed.Process
	for i := range rounds {
		same = append(same, s.Start(t, "backup", s.source, "--json"))
		others = append(others, s.Start(t, "backup", s.source, "--name", fmt.Sprint("other", i)), s.Start(t, "jobs"), s.Start(t, "snapshots"))
	}
	made := map[string]bool{}
	for _, backup := range same {
		result := backup.Wait()
		result.Want(t, 0)
		made[testbed.DecodeLines[api.BackupResult](t, result.Stdout)[0].Snapshot] = true
	}
	for _, other := range others {
		other.Wait().Want(t, 0)
	}
	if len(made) != rounds || !made[fmt.Sprint("data@", rounds)] || len(s.jobs("--status", "done")) != 2*rounds {
		t.Errorf("the commands made %v, with the jobs %+v", made, s.jobs())
	}
	s.wantSound()
}

func TestAttachedCommandOutlivesItsHost(t *testing.T) {
	for name, signal := range map[string]os.Signal{"done": nil, "Ctrl-C": os.Interrupt, "terminated": syscall.SIGTERM, "killed": os.Kill} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			slow := s.addNoise("", 1, 16*mebibyte)[0]
			own := filepath.Join(s.Dir, "own")
			trees.Write(t, own, map[string]string{"file": "text"})
			gate := newGate(t, filepath.Join(own, "file"))
			hosting := s.Start(t, "backup", own)
			gate.waitForArrival()
			attached := s.Start(t, "backup", s.source, "--read-limit", "200KB")
			waitToSay(t, attached, "backing up")

			if signal != nil {
				hosting.Signal(signal)
			}
			gate.open()
			if result := hosting.Wait(); signal == nil {
				result.Want(t, 0, "own@1")
			}
			if attached.Ended() {
				t.Fatal(attached.Wait())
			}
			must(t, os.Truncate(slow, 10))
			attached.Wait().Want(t, 0, "data@1: 1 added")
			s.backUp()
			s.wantSound()
		})
	}
}

func TestCommandWithAnotherStoreWaitsItsTurn(t *testing.T) {
	s := newSite(t)
	gate := newGate(t, s.addNoise("", 1, 1000)[0])
	first := s.Start(t, "backup", s.source)
	gate.waitForArrival()
	elsewhere := filepath.Join(s.Dir, "elsewhere")
	second := s.Start(t, "backup", s.source, "--store", elsewhere)
	waitToSay(t, second, "waiting for another holdfast process")
	gate.open()
	first.Wait().Want(t, 0, "to "+s.store, "data@1")
	second.Wait().Want(t, 0, "to "+elsewhere, "data@1")
	s.wantSnapshots("data@1")
}
