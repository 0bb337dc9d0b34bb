package indexing

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/simulations/testbed"
)

// mishaps use Try, since the proxy's goroutines call them.
var mishaps = map[string]func(*site){
	"deleted": func(s *site) { s.server.Try("DELETE /$I", "") },
	"replaced by an empty one": func(s *site) {
		s.server.Try("DELETE /_index_template/holdfast-$I", "")
		s.server.Try("DELETE /$I", "")
		s.server.Try("PUT /$I", `{"mappings": {"dynamic": false}}`)
	},
	"emptied": func(s *site) {
		s.server.Try("POST /$I/_refresh", "")
		s.server.Try(empty, everything)
	},
	"given a stray": func(s *site) { s.server.Try("PUT /$I/_doc/stray?refresh", stray) },
}

const stray = `{"host": "one", "dataset": "files", "path": "stray"}`

func (s *site) id(path string) string {
	return elastic.Scope{Host: s.host, Dataset: "files"}.ID(path, "")
}

func (s *site) before(mishap func(*site)) fault {
	return func(e *exchange) {
		mishap(s)
		e.pass()
	}
}

func TestADaemonMendsAnIndex(t *testing.T) {
	t.Parallel()
	for name, mishap := range mishaps {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, setup{index: smallBatches})
			s.fill("top", 30)
			s.proxy.onBulk(map[int]fault{3: s.before(mishap)}) // during a transfer
			s.Up()
			s.backUp()
			s.awaitInStep()
			mishap(s) // and between two
			s.awaitInStep()
			wantEqual(t, "found by subtree", s.count("$I", `{"query": {"term": {"path.tree": "top/0"}}}`), 31)
		})
	}
}

func TestAnIndexThatIsEmptiedWhileItIsMendedIsMendedAgain(t *testing.T) {
	s := newSite(t, setup{index: smallBatches})
	s.fill("top", 30)
	s.backUp()
	s.server.Do(empty, everything)
	s.proxy.onBulk(map[int]fault{3: s.before(mishaps["emptied"])})
	s.Up()
	s.awaitInStep()
}

func TestMendingThatIsCutOffAtTheRightCountIsFinished(t *testing.T) {
	s := newSite(t, setup{index: "batch_size: 1KiB, workers: 1, queue_depth: 1, retries: 0,"})
	s.fill("top", 10)
	s.backUp()
	s.server.Do("DELETE /$I/_doc/"+s.id("top/0/1"), "")
	s.server.Do("DELETE /$I/_doc/"+s.id("top/0/2"), "")
	s.server.Do("PUT /$I/_doc/stray?refresh", stray)
	s.proxy.set(failItems(func(_ int, path string) int {
		if path == "top/0/1" {
			return 0
		}
		return 503
	}))
	s.backUp()
	s.server.Do("POST /$I/_refresh", "")
	wantEqual(t, "documents", s.count("$I", ""), 12)
	s.proxy.heal()
	s.backUp()
	s.wantInStep()
}

func TestCheckMendsWhatWasTamperedWith(t *testing.T) {
	s := newSite(t, setup{})
	s.write(map[string]string{"gone": "", "edited": "", "ahead": "", "fine": ""})
	s.backUp()
	s.server.Do("DELETE /$I/_doc/"+s.id("gone"), "")
	s.server.Do("POST /$I/_update/"+s.id("edited"), `{"doc": {"size": 99}}`)
	s.server.Do("PUT /$I/_doc/"+s.id("ahead")+"?version_type=external&version=99999999999999", stray)
	s.server.Do("PUT /$I/_doc/stray", stray)
	got := s.check("check")
	wantEqual(t, "missing, different, stray and sent", fmt.Sprint(got.Missing, got.Different, got.Stray, got.Sent), "1 2 1 4")
	s.wantInStep()

	s.write(map[string]string{"ahead": "a change, of a lower version than the server has"})
	s.backUp()
	s.wantInStep()
}

func TestRebuildLeavesNoGapForSearchers(t *testing.T) {
	s := newSite(t, setup{index: smallBatches})
	s.fill("top", 30)
	s.backUp()
	var looks atomic.Int32
	s.proxy.set(func(e *exchange) {
		status, reply := e.forward()
		s.server.Try("POST /$I/_refresh", "")
		_, counted := s.server.Try("GET /$I/_count", "")
		testbed.WantIn(t, counted, `"count":32,`)
		looks.Add(1)
		e.reply(status, reply)
	})
	wantEqual(t, "sent", s.check("rebuild").Sent, 32)
	if looks.Load() < 5 {
		t.Errorf("a searcher looked only %d times", looks.Load())
	}
	s.wantInStep()
}
