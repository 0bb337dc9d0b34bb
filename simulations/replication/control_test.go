package replication

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/trees"
)

const smallGuard = "guard: {min_files: 20, percent: 30}, " + onlyWatched

func TestPauseHoldsChangesBackThroughARestart(t *testing.T) {
	s := newSite(t).startWatched()
	s.wait()
	s.primary.Must(t, "replica", "pause")
	s.write("later", "1")
	s.primary.CrashHost()
	s.fails(s.primary, "it is paused", "wait")
	s.fails(s.standby, "run that on the primary", "replica", "resume", "d")
	s.fails(s.primary, `"other" is not replicated`, "replica", "resume", "other")
	s.fails(s.primary, "nothing to approve", "replica", "approve", "d")
	if !s.lacks("later") {
		t.Fatal("a change was sent during the pause")
	}
	s.primary.Must(t, "replica", "resume", "d")
	s.awaitFile("later", "1")

	s.primary.Stop()
	s.fails(s.primary, "only a daemon replicates", "wait")
}

func TestTheGuardHoldsAMassDeletionUntilItIsApproved(t *testing.T) {
	s := newSite(t)
	s.writeMany("doomed", 60, "x")
	s.writeMany("next", 40, "x")
	s.start(smallGuard, "").converge()
	s.must(os.Rename(s.at("doomed"), filepath.Join(t.TempDir(), "gone")))
	s.awaitState("held")
	s.primary.CrashHost()
	s.fails(s.primary, "60 of 100 files", "status")
	s.fails(s.primary, "holdfast replica approve d", "wait")
	if s.lacks("doomed/0059") {
		t.Fatal("the deletion got through")
	}
	if result := s.primary.Must(t, "replica", "approve"); !strings.Contains(result.Stderr, "60 files") {
		t.Error(result)
	}
	s.converge()
	s.primary.Must(t, "status")

	// An approval is for what was there to see, and one made while the daemon is down is judged as well.
	s.primary.Stop()
	s.must(os.RemoveAll(s.at("next")))
	s.primary.Up()
	s.awaitState("held")
	if s.lacks("next/0000") {
		t.Fatal("the second deletion got through")
	}
}

func TestTheGuardAddsUpARewritingThatTricklesIn(t *testing.T) {
	s := newSite(t)
	s.writeMany("files", 100, "plain")
	s.start(smallGuard, "").converge()
	for i := range 50 {
		s.write("files/0099", fmt.Sprint("busy ", i))
		s.awaitFile("files/0099", fmt.Sprint("busy ", i))
	}
	for i := range 28 {
		s.write(fmt.Sprintf("files/%04d", i), "encrypted")
		s.awaitFile(fmt.Sprintf("files/%04d", i), "encrypted")
	}
	s.awaitState("current")
	s.write("files/0028", "encrypted")
	s.awaitState("held")
	if !s.has("files/0028", "plain") {
		t.Fatal("the thirtieth file was rewritten")
	}
}

func TestADirectoryThatHoldfastDidNotMakeIsRefusedUntilAdopted(t *testing.T) {
	s := newSite(t)
	s.write("file", "the primary's")
	trees.Write(t, s.copy, map[string]string{"precious": "the user's"})
	s.startWatched()
	s.awaitReplica("refused", func(r api.Replica) bool { return strings.Contains(r.Error, "holdfast replica adopt d") })
	s.fails(s.primary, "is not empty", "wait", "--timeout", "200ms")
	if got := s.copied().Paths(); len(got) != 2 || !s.has("precious", "the user's") {
		t.Fatalf("the directory has %q", got)
	}
	s.standby.Must(t, "replica", "adopt", "d")
	s.converge()
}

func TestReplicationFollowsReloadsOnBothSides(t *testing.T) {
	s := newSite(t)
	s.write("file", "1")
	s.startWatched().converge()
	s.primary.Configure(strings.Replace(s.settings(""), "replicate: true", "replicate: false", 1))
	s.primary.Must(t, "config", "reload")
	s.write("file", "2")
	if s.wait(); !s.has("file", "1") {
		t.Fatal("a dataset is sent that is no longer replicated")
	}
	text, err := os.ReadFile(s.standby.ConfigFile)
	s.must(err)
	moved := filepath.Join(t.TempDir(), "moved")
	s.standby.Configure(strings.Replace(string(text), s.copy, moved, 1))
	s.standby.Must(t, "config", "reload")
	s.copy = moved
	s.primary.Configure(s.settings(""))
	s.primary.Must(t, "config", "reload")
	s.awaitFile("file", "2")
}

func TestABackupOnTheStandbyLeavesOutItsPrivateDirectory(t *testing.T) {
	s := newSite(t)
	s.write("file", "1")
	s.startWatched().wait()
	text, err := os.ReadFile(s.standby.ConfigFile)
	s.must(err)
	s.standby.Configure(fmt.Sprintf("%sdatasets: [{name: copy, paths: [%q]}]\n", text, s.copy))
	s.standby.Must(t, "config", "reload")
	s.standby.Must(t, "backup", "copy")
	if listing := s.standby.Must(t, "ls", "copy@1", "--json").Stdout; strings.Count(listing, "\n") != 1 || !strings.Contains(listing, `"file"`) {
		t.Errorf("the snapshot has %s", listing)
	}
	s.standby.Must(t, "backup", filepath.Dir(s.copy), "--name", "above")
	if listing := s.standby.Must(t, "ls", "above@1", "copy").Stdout; listing != "copy/file\n" {
		t.Errorf("a snapshot of the directory above has %s", listing)
	}
}
