package s3_test

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/s3"
	"github.com/holdfast/holdfast/storage/store"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestAgainstSeaweedFS(t *testing.T) {
	server := testbed.NeedS3(t)
	testbed.Binary(t) // while the server warms up
	for name, test := range map[string]func(*testing.T, testbed.S3){
		"files behave as in a directory":                  filesBehaveAsInADirectory,
		"of those who create one name, one succeeds":      oneCreatorSucceeds,
		"a server without conditions overwrites nothing":  noConditionalPut,
		"a long listing is whole or fails":                longListing,
		"what passes is tried again":                      passingFaults,
		"no answer is not a missing or short file":        noAnswer,
		"a refusal names its cause":                       refusals,
		"locks exclude as flock does":                     locksExclude,
		"the lock of a holder that is cut off is broken":  cutOffHolder,
		"the lock of a holder that died here is broken":   deadHolder,
		"whoever may only read does so, and nothing else": readOnly,
		"every command works on a bucket alone":           commands,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error, text string) {
	t.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, want, text)
	}
}

// open returns a backend under a prefix that is the test's own, and awkward.
func open(t *testing.T, server testbed.S3, change ...func(*s3.Options)) *s3.Backend {
	t.Helper()
	options := s3.Options{
		Credentials: s3.Credentials{AccessKey: testbed.S3AccessKey, SecretKey: testbed.S3SecretKey},
		Timing:      s3.Timing{Stall: time.Minute, Patience: time.Minute, Pause: time.Millisecond, Lease: time.Hour},
	}
	for _, next := range change {
		next(&options)
	}
	backend, err := s3.New(s3.Address{Bucket: server.Bucket, Prefix: t.Name() + " ü+", Endpoint: server.Endpoint, Region: "us-east-1"}, options)
	must(t, err)
	return backend
}

func impatient(o *s3.Options) { o.Timing.Patience = 0 }

func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>as the test says</Message></Error>", code)
}

// cut passes a request on, and hangs up half way through the answer or, if that has no body, before it.
func cut(w http.ResponseWriter, r *http.Request, server http.Handler) {
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, r)
	if body := answer.Body.Bytes(); len(body) > 0 {
		maps.Copy(w.Header(), answer.Header())
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
	}
	panic(http.ErrAbortHandler)
}

func filesBehaveAsInADirectory(t *testing.T, server testbed.S3) {
	var stories []string
	for _, b := range []store.Backend{store.Directory{Path: t.TempDir(), MinFree: new(uint64)}, open(t, server)} {
		var story strings.Builder
		tell := func(result any, err error) {
			for _, class := range []error{fs.ErrExist, fs.ErrNotExist, io.ErrUnexpectedEOF} {
				if errors.Is(err, class) {
					result, err = class, nil
				}
			}
			must(t, err)
			fmt.Fprintln(&story, result)
		}
		for _, name := range []string{"packs/a", "holds/k/1", "holds/k/guard/1"} {
			tell(b.Size(name))
			tell("put", b.Put(name, []byte("first "), []byte("part")))
			tell("put", b.Put(name, []byte("other")))
			for _, span := range [][2]int{{0, 10}, {3, 4}, {0, 1}, {9, 1}, {9, 2}, {10, 1}, {50, 1}} {
				buffer := make([]byte, span[1])
				err := b.Get(name, int64(span[0]), buffer)
				tell(string(buffer), err)
			}
		}
		for _, dir := range []string{"packs", "holds", "holds/k", "hold", "absent/too"} {
			names, err := b.List(dir)
			tell(slices.Sorted(slices.Values(names)), err)
		}
		tell(b.Size("packs/a"))
		for range 2 {
			tell("deleted", b.Delete("packs/a"))
			tell(b.Size("packs/a"))
			tell("got", b.Get("packs/a", 0, make([]byte, 1)))
		}
		stories = append(stories, story.String())
	}
	if stories[0] != stories[1] {
		t.Errorf("a directory:\n%s\nthe bucket:\n%s", stories[0], stories[1])
	}
}

func oneCreatorSucceeds(t *testing.T, server testbed.S3) {
	// All find the name free, so that only the condition stands between them. One who has had to try again looks again.
	results := make([]error, 8)
	var looked atomic.Int32
	allLooked := make(chan struct{})
	gated := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPut {
			<-allLooked
		}
		server.ServeHTTP(w, r)
		if r.Method == http.MethodHead && int(looked.Add(1)) == len(results) {
			close(allLooked)
		}
	})
	b := open(t, gated)
	var creators errgroup.Group
	for i := range results {
		creators.Go(func() error { results[i] = b.Put("snapshots/k/1", []byte{byte(i)}); return nil })
	}
	must(t, creators.Wait())
	stored := make([]byte, 1)
	must(t, b.Get("snapshots/k/1", 0, stored))
	for i, err := range results {
		if won := i == int(stored[0]); won && err != nil || !won && !errors.Is(err, fs.ErrExist) {
			t.Errorf("the file is that of %d; %d got %v", stored[0], i, err)
		}
	}
}

func noConditionalPut(t *testing.T, server testbed.S3) {
	b := open(t, server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("If-None-Match") != "" {
			refuse(w, r, http.StatusNotImplemented, "NotImplemented")
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	must(t, b.Put("format", []byte("first")))
	wantError(t, b.Put("format", []byte("second")), fs.ErrExist, "format")
}

func longListing(t *testing.T, server testbed.S3) {
	var (
		want    []string
		writers errgroup.Group
		pages   atomic.Int32
	)
	direct := open(t, server)
	writers.SetLimit(8)
	for i := range 1010 {
		want = append(want, fmt.Sprintf("%04d", i))
		writers.Go(func() error { return direct.Put(fmt.Sprintf("packs/%04d", i), []byte{0}) })
	}
	must(t, writers.Wait())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	b := open(t, server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch pages.Add(1) {
		case 2:
			refuse(w, r, http.StatusServiceUnavailable, "SlowDown")
		case 3:
			cut(w, r, server)
		case 6:
			cancel()
			fallthrough
		default:
			server.ServeHTTP(w, r)
		}
	}))
	if got, err := b.List("packs"); err != nil || !slices.Equal(got, want) || pages.Load() != 4 {
		t.Errorf("%d names in %d requests: %v", len(got), pages.Load(), err)
	}
	_, err := b.Bind(ctx, nil).List("packs")
	wantError(t, err, context.Canceled, "")
}

func passingFaults(t *testing.T, server testbed.S3) {
	type handler = func(http.ResponseWriter, *http.Request, http.Handler)
	data := trees.Noise(1, 100_000)
	for name, fault := range map[string]handler{
		"503": func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			refuse(w, r, http.StatusServiceUnavailable, "SlowDown")
		},
		"request cut": func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
		"answer cut":  cut,
		"upload changed": func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if body, _ := io.ReadAll(r.Body); len(body) > 0 {
				body[0]++
				r.Body = io.NopCloser(bytes.NewReader(body))
			}
			server.ServeHTTP(w, r)
		},
	} {
		var requests atomic.Int32
		b := open(t, server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if requests.Add(1)%3 != 0 {
				fault(w, r, server)
			} else {
				server.ServeHTTP(w, r)
			}
		}))
		for _, file := range []string{"packs/" + name, "snapshots/k/" + name} {
			got := make([]byte, len(data)-1)
			requests.Store(0)
			if err := errors.Join(b.Put(file, data), b.Get(file, 1, got), b.Delete(file)); err != nil || !bytes.Equal(got, data[1:]) {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
}

func noAnswer(t *testing.T, server testbed.S3) {
	must(t, open(t, server).Put("format", trees.Noise(1, 1000)))
	silent := server.Proxy(t, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	for _, b := range []*s3.Backend{
		open(t, server.Proxy(t, cut), impatient),
		open(t, silent, func(o *s3.Options) { o.Timing.Stall = 20 * time.Millisecond }),
	} {
		err := b.Get("format", 0, make([]byte, 1000))
		if wantError(t, err, store.ErrUnavailable, "format"); errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("it passes for a short file: %v", err)
		}
	}
}

func refusals(t *testing.T, server testbed.S3) {
	opening := func(b *s3.Backend) error { _, err := store.Open(b, store.Options{}); return err }
	wantError(t, opening(open(t, server)), store.ErrNoStore, "")
	wantError(t, opening(open(t, server, func(o *s3.Options) { o.Credentials.SecretKey = "wrong" })), store.ErrRefused, "check the credentials")
	elsewhere := server
	elsewhere.Bucket = "absent"
	wantError(t, opening(open(t, elsewhere)), store.ErrRefused, "creates no bucket")
	full := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		refuse(w, r, http.StatusForbidden, "QuotaExceeded")
	})
	wantError(t, open(t, full).Put("packs/a", []byte("a")), store.ErrFull, "Quota")

	secure := httptest.NewTLSServer(server.Handler())
	defer secure.Close()
	server.Endpoint = secure.URL
	wantError(t, opening(open(t, server)), store.ErrRefused, "ca_file")
	must(t, open(t, server, func(o *s3.Options) {
		o.Authorities = x509.NewCertPool()
		o.Authorities.AddCert(secure.Certificate())
	}).Put("format", []byte("over TLS")))
}
