package replication

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestTheGuardStopsRansomwareHoweverItWrites(t *testing.T) {
	const files = 60
	// Large enough that a renamed file is updated, and not copied.
	plain := strings.Repeat("plain", 30_000)
	for title, encrypt := range map[string]func(s *site, name string){
		"in place, and then renaming": func(s *site, name string) {
			s.writeAt(name, "encrypted", 0)
			s.must(os.Rename(s.at(name), s.at(name+".locked")))
		},
		"renaming, and then in place": func(s *site, name string) {
			s.must(os.Rename(s.at(name), s.at(name+".locked")))
			s.writeAt(name+".locked", "encrypted", 0)
		},
		"to a new name": func(s *site, name string) {
			s.write(name+".locked", "encrypted")
			s.must(os.Remove(s.at(name)))
		},
		"putting the time back": func(s *site, name string) {
			before, err := os.Stat(s.at(name))
			s.must(err)
			s.writeAt(name, "encrypted", 0)
			s.must(os.Chtimes(s.at(name), before.ModTime(), before.ModTime()))
		},
	} {
		t.Run(title, func(t *testing.T) {
			s := newSite(t)
			s.writeMany("files", files, plain)
			s.start("guard: {min_files: 10, percent: 50}, "+onlyWatched, "").wait()
			// The pauses make each wave the same whatever the watcher's timing.
			for next := 0; next < files && s.replicaOn(s.primary).State != "held"; {
				s.primary.Must(t, "replica", "pause")
				for range 10 {
					encrypt(s, fmt.Sprintf("files/%04d", next))
					next++
				}
				s.primary.Must(t, "replica", "resume")
				s.awaitReplica("current or held", func(r api.Replica) bool { return r.State == "current" || r.State == "held" })
			}
			spared := 0
			for _, path := range s.copied().Paths() {
				if s.has(path, plain) {
					spared++
				}
			}
			if state := s.replicaOn(s.primary).State; state != "held" || spared < files/2 {
				t.Fatalf("the replica is %s, with %d of %d files spared", state, spared, files)
			}
			s.primary.Must(t, "replica", "approve")
			s.converge()
		})
	}
}

func TestTheGuardKeepsItsCountThroughRestarts(t *testing.T) {
	s := newSite(t)
	s.writeMany("busy", 15, "first")
	s.writeMany("files", 45, "plain")
	s.start("guard: {min_files: 10, percent: 50}, "+onlyWatched, "").wait()
	remove := func(from, to int) {
		for i := from; i < to; i++ {
			s.must(os.Remove(s.at(fmt.Sprintf("files/%04d", i))))
		}
	}
	for _, text := range []string{"second!", "and third", "and the fourth"} {
		s.writeMany("busy", 15, text) // each of them counts once
		s.converge()
		s.primary.Stop()
		s.primary.Up()
	}
	remove(0, 10)
	s.converge()
	s.primary.CrashHost()

	s.primary.Must(t, "replica", "pause")
	remove(10, 20)
	s.primary.Must(t, "replica", "resume")
	s.fails(s.primary, "35 of 60 files", "wait", "--timeout", "1m")
	if s.lacks("files/0010") {
		t.Fatal("the removals that passed the limit have been sent")
	}

	s.primary.Must(t, "replica", "approve")
	s.converge()
	s.primary.CrashHost()
	remove(20, 30) // an approval ends the count
	s.converge()
	s.primary.Must(t, "replay", "--check")
}
