package daemon_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestARecoveredHostRepeatsNoFinishedWork(t *testing.T) {
	// The copy ends with this event of a backup that went on to its end.
	for _, lastCopied := range []string{"job.submitted", "job.step-done"} {
		t.Run(lastCopied, func(t *testing.T) {
			lost := newCopyingSite(t)
			dir := t.TempDir()
			trees.Write(t, dir, map[string]string{"password": "long enough"})
			lost.serve().want(0, "access users set user1 --role admin --password-file "+filepath.Join(dir, "password"))
			lost.want(0, "access tokens create user1")
			lost.want(0, "backup data")
			lost.awaitCopy("copying")
			before := len(lost.node.All(copiedStream))
			unfinished := list[struct{ Job string }](lost.site, "backup data")[0].Job
			lost.awaitCopy("copying")
			lost.Stop()
			records := lost.node.All(copiedStream)
			cut := before + slices.IndexFunc(records[before:], func(r eventstore.Record) bool { return r.Type == lastCopied })
			lost.node.Replace(copiedStream, records[:cut+1])

			s := lost.another()
			command := "events recover --from " + s.node.URL()
			s.want(0, command, "paused 1 unfinished job", "revoked 1 token", `"user1"`)
			s.want(1, command, "never overwritten")
			s.serve().awaitCopy("copying")
			if paused, done := s.jobs("--status paused"), s.jobs("--kind backup --status done"); len(paused) != 1 || len(done) != 1 {
				t.Fatalf("paused: %+v\ndone: %+v", paused, done)
			}
			s.want(0, "jobs retry "+unfinished)
			s.want(0, "wait")
			if done, snapshots := s.jobs("--kind backup --status done"), list[api.Snapshot](s.site, "snapshots"); len(done) != 2 || len(snapshots) != 2 {
				t.Fatalf("%d backups have made %d snapshots", len(done), len(snapshots))
			}
			if tokens, users := list[struct{}](s.site, "access tokens"), list[api.User](s.site, "access users"); len(tokens) != 0 || len(users) != 1 {
				t.Errorf("%d tokens, and the users %+v", len(tokens), users)
			}
			s.awaitCopy("copying")
			s.want(0, "status")
			s.want(0, "replay --check")
			s.want(0, "replay "+unfinished+" --from "+s.node.URL(), "done")
		})
	}
}

func TestRecoveringFromBadInputChangesNothing(t *testing.T) {
	lost := newCopyingSite(t)
	lost.serve().want(0, "backup data")
	lost.awaitCopy("copying")
	export := lost.Must(t, "events", "--json").Stdout
	lost.Stop()
	dir := t.TempDir()
	trees.Write(t, dir, map[string]string{"whole": export, "cut": strings.Join(strings.SplitAfter(export, "\n")[:7], "")})
	whole := lost.node.All(copiedStream)
	damaged := slices.Clone(whole)
	damaged[9].Data = bytes.Replace(damaged[9].Data, []byte(`"schema":1`), []byte(`"schema":99`), 1)
	lost.node.Replace(copiedStream, damaged)

	s := lost.another()
	s.want(1, "events recover --from "+s.node.URL(), "position 9", "newer holdfast")
	s.want(1, "events recover --host fs2 --from "+s.node.URL(), "holdfast-fs2", "--host")
	s.want(1, "events recover --from "+filepath.Join(dir, "cut"), "after position 7")
	s.want(2, "events recover --from kurrentdb://db", "esdb://")
	s.want(2, "events recover", "--from")
	s.node.Down()
	s.want(1, "events recover --from "+s.node.URL(), "cannot be reached")
	if _, err := os.Lstat(s.State); err == nil {
		t.Fatal("a recovery that failed has left a state directory")
	}

	s.node.Up()
	s.node.Replace(copiedStream, whole)
	s.want(0, "events recover --from "+filepath.Join(dir, "whole"), "recovered the journal")
	s.serve().awaitCopy("copying")
	s.awaitJobs("--kind backup --status done", 1)
}
