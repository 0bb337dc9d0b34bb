package vaults

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/s3"
)

// A fault stands between a site and the server.
type fault = func(w http.ResponseWriter, r *http.Request, server http.Handler)

type bucket struct {
	testbed.S3
	prefix string
	fault  atomic.Pointer[fault]
}

func newBucket(t *testing.T, server testbed.S3, prefix string) *bucket {
	b := &bucket{prefix: prefix}
	b.mend()
	b.S3 = server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) { (*b.fault.Load())(w, r, server) })
	return b
}

func (b *bucket) set(f fault) { b.fault.Store(&f) }

func (b *bucket) mend() {
	b.set(func(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) })
}

func (b *bucket) keys() string {
	return fmt.Sprintf(`url: "s3://%s/%s", endpoint: %q, credentials_file: %s`, b.Bucket, b.prefix, b.Endpoint, b.CredentialsFile)
}

func isPut(r *http.Request, dir string) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/"+dir+"/")
}

// stall holds up the first file that is put in a directory, before or after it is stored, until it is told to go on.
func (b *bucket) stall(t *testing.T, dir string, after bool) (awaitReached, goOn func()) {
	var reached atomic.Bool
	resume := make(chan struct{})
	b.set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !isPut(r, dir) {
			server.ServeHTTP(w, r)
			return
		}
		if after {
			server.ServeHTTP(httptest.NewRecorder(), r)
		}
		reached.Store(true)
		<-resume
		panic(http.ErrAbortHandler)
	})
	goOn = sync.OnceFunc(func() { b.mend(); close(resume) })
	t.Cleanup(goOn)
	return func() { testbed.WaitFor(t, "a file for "+dir, reached.Load) }, goOn
}

func TestBucket(t *testing.T) {
	t.Parallel()
	server := testbed.NeedS3(t)
	for name, test := range map[string]func(*testing.T, *bucket){
		"lost site": testLostSite, "cut at each stage": testCutAtEachStage, "busy and down": testBusyAndDown, "prunes": testPrunesDuringATransfer,
		"long history": testLongHistory,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newBucket(t, server, strings.ReplaceAll(name, " ", "-")))
		})
	}
}

func testLostSite(t *testing.T, b *bucket) {
	var plainText atomic.Pointer[string]
	b.set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("known")) || bytes.Contains(body, []byte("fs1")) || strings.Contains(r.URL.Path, "/data/") {
			plainText.Store(&r.URL.Path)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		server.ServeHTTP(w, r)
	})
	s := newSite(t, "fs1", b.keys()+", keep: {last: 2}", "")
	edits := trees.NewRandom(t, s.source, 2)
	edits.Grow(60)
	s.must("vault", "init", "v")
	// A thousand keys that sort before every pack push those onto a later page.
	fillListing(t, b, "packs", 1000)
	for range 3 {
		edits.Edit(5)
		s.must("backup", "data")
	}
	s.requireListed("2 3", "--vault", "v")
	if path := plainText.Load(); path != nil {
		t.Errorf("%s was sent readably", *path)
	}
	held := s.burn()

	from := []string{"recover", "--from", b.URL(b.prefix), "--credentials-file", b.CredentialsFile, "--key-file"}
	s.must("--config", os.DevNull, "key", "new", s.key+".wrong")
	s.fails("key", append(from, s.key+".wrong")...)
	s.must(append(from, s.key)...)
	s.must("restore", "data@latest", "--to", s.source)
	trees.Require(t, held, s.source)
	s.must("backup", "data")
	s.requireCurrent("3 4")
}

func fillListing(t *testing.T, b *bucket, dir string, count int) {
	address, err := s3.ParseURL(b.URL(b.prefix))
	must(t, err)
	text, err := os.ReadFile(b.CredentialsFile)
	must(t, err)
	credentials, err := s3.ParseCredentials(string(text))
	must(t, err)
	backend, err := s3.New(address, s3.Options{Credentials: credentials})
	must(t, err)
	var putting errgroup.Group
	putting.SetLimit(8)
	for i := range count {
		putting.Go(func() error { return backend.Put(fmt.Sprintf("%s/-%d", dir, i), nil) })
	}
	must(t, putting.Wait())
}

func testCutAtEachStage(t *testing.T, b *bucket) {
	s := newSite(t, "fs1", b.keys(), "")
	s.must("vault", "init", "v")
	whole := ""
	for i, stage := range []struct {
		dir           string
		after, listed bool
	}{{"packs", false, false}, {"packs", true, false}, {"snapshots", false, false}, {"snapshots", true, true}, {"datasets", false, true}} {
		awaitReached, goOn := b.stall(t, stage.dir, stage.after)
		s.rewrite(100 << 10)
		backup := s.Start(t, "backup", "data")
		awaitReached()
		backup.Kill()
		goOn()
		next := strings.TrimSpace(fmt.Sprint(whole, " ", i+1))
		if stage.listed {
			whole = next
		}
		s.requireListed(whole, "--vault", "v")
		var packs atomic.Int64
		b.set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if isPut(r, "packs") {
				packs.Add(1)
			}
			server.ServeHTTP(w, r)
		})
		if s.sync(); stage.dir != "packs" && packs.Load() > 0 {
			t.Errorf("after a cut at %+v, %d packs were sent again", stage, packs.Load())
		}
		whole = next
	}
	s.requireCurrent("1 2 3 4 5")
}

func testLongHistory(t *testing.T, b *bucket) {
	s := newSite(t, "fs1", b.keys()+", keep: {last: 3}", "")
	s.must("vault", "init", "v")
	for range 3 {
		s.backUp(1000)
	}
	var reads atomic.Int64
	b.set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/snapshots/") && !strings.HasSuffix(r.URL.Path, "/4") {
			reads.Add(1)
		}
		server.ServeHTTP(w, r)
	})
	s.backUp(1000)
	// Freeing space reads the two that stay, and trusts no cache.
	if reads.Load() > 2 {
		t.Errorf("an update read earlier records %d times", reads.Load())
	}
	s.requireListed("2 3 4", "--vault", "v")
}

func testBusyAndDown(t *testing.T, b *bucket) {
	s := newSite(t, "fs1", b.keys(), "")
	s.must("vault", "init", "v")
	var requests atomic.Int64
	b.set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if requests.Add(1)%7 == 0 {
			http.Error(w, "slow down", http.StatusServiceUnavailable)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	s.Up()
	s.backUp(100 << 10)
	s.must("wait")

	b.set(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, "no", http.StatusForbidden)
	})
	s.backUp(1000)
	s.backUp(1000)
	s.awaitState("waiting")
	s.fails("an update is waiting", "status")
	s.requireListed("2 3")
	b.mend()
	s.must("wait")
	s.must("status")
	s.requireCurrent("1 2 3")
	s.requireListed("3")
}

func testPrunesDuringATransfer(t *testing.T, b *bucket) {
	s := newSite(t, "fs1", b.keys(), "")
	s.must("vault", "init", "v")
	s.backUp(100 << 10)
	s.backUp(100 << 10)
	// The next snapshot has the first one's file again, which is about to be waste in the vault.
	s.writes = 0
	awaitReached, goOn := b.stall(t, "snapshots", false)
	s.Up()
	s.backUp(100 << 10)
	awaitReached()

	spare := t.TempDir()
	trees.Write(t, spare, map[string]string{"waste": "in the store"})
	s.must("backup", spare, "--name", "spare")
	s.must("forget", "spare@1")
	other := testbed.Holdfast{State: t.TempDir()}
	atVault := []string{"--store", b.URL(b.prefix), "--credentials-file", b.CredentialsFile, "--key-file", s.key}
	other.Must(t, append(atVault, "forget", "data@1")...)
	prunes := []*testbed.Process{other.Start(t, append(atVault, "prune")...), s.Start(t, "prune")}
	for _, of := range []testbed.Holdfast{other, s.Holdfast} {
		testbed.WaitFor(t, "the prune to begin", func() bool {
			return strings.Contains(of.Run(t, "jobs", "--kind", "prune", "--status", "running,waiting").Stdout, "prune")
		})
	}
	goOn()
	for _, prune := range prunes {
		if result := prune.Wait(); result.Status != 0 {
			t.Fatal(result)
		}
	}
	s.must("wait")
	s.requireCurrent("2 3")
	s.must("verify")
}
