package indexing

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/simulations/testbed"
)

// The secrets that the proxy takes. The password is that of the user "indexer".
const apiKey, password = "c2VjcmV0LWtleQ==", "open sesame"

// A proxy stands in front of the server.
type proxy struct {
	*httptest.Server
	behind testbed.Search

	mu    sync.Mutex
	fault fault
	bulks int      // since the fault was set
	sent  []string // the paths of the operations that reached the server; "" for a deletion
}

// A fault answers a request, or passes it on.
type fault func(*exchange)

type exchange struct {
	*proxy
	out     http.ResponseWriter
	request *http.Request
	body    []byte
	// bulk counts from 1, and is 0 for any other request.
	bulk int
}

func newProxy(t *testing.T, behind testbed.Search) *proxy {
	t.Helper()
	p := &proxy{behind: behind, fault: (*exchange).pass}
	p.Server = httptest.NewUnstartedServer(p)
	p.Config.ErrorLog = log.New(io.Discard, "", 0) // handshakes fail on purpose
	p.StartTLS()
	t.Cleanup(p.Close)
	return p
}

func (p *proxy) set(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault, p.bulks = f, 0
}

func (p *proxy) heal() { p.set((*exchange).pass) }

// onBulk has a fault for some of the next bulk requests, and passes on all else.
func (p *proxy) onBulk(faults map[int]fault) {
	p.set(func(e *exchange) {
		if f := faults[e.bulk]; f != nil {
			f(e)
		} else {
			e.pass()
		}
	})
}

func (p *proxy) bulksSeen() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bulks
}

// takeSent returns what has been sent since it was last called.
func (p *proxy) takeSent() (sent []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sent, p.sent = p.sent, nil
	return sent
}

func (p *proxy) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	e := &exchange{proxy: p, out: out, request: request, body: body}
	user, given, _ := request.BasicAuth()
	if header := request.Header.Get("Authorization"); !strings.EqualFold(header, "ApiKey "+apiKey) && (user != "indexer" || given != password) {
		e.reply(http.StatusUnauthorized, fmt.Sprintf(`{"error": {"type": "security_exception", "reason": %q}}`, "not "+header+" or "+given))
		return
	}
	p.mu.Lock()
	if strings.HasSuffix(request.URL.Path, "/_bulk") {
		p.bulks++
		e.bulk = p.bulks
	}
	f := p.fault
	p.mu.Unlock()
	f(e)
}

type operation struct {
	text []byte
	path string
}

func (e *exchange) operations() (all []operation) {
	for line := range bytes.Lines(e.body) {
		var parsed struct {
			Index, Delete *struct{}
			elastic.Facts
		}
		if _ = json.Unmarshal(line, &parsed); parsed.Index != nil || parsed.Delete != nil {
			all = append(all, operation{})
		}
		last := &all[len(all)-1]
		last.text, last.path = append(last.text, line...), parsed.Path
	}
	return all
}

func (e *exchange) forward() (int, string) {
	if e.bulk > 0 {
		operations := e.operations()
		e.mu.Lock()
		for _, each := range operations {
			e.sent = append(e.sent, each.path)
		}
		e.mu.Unlock()
	}
	return e.behind.Try(e.request.Method+" "+e.request.URL.RequestURI(), string(e.body))
}

func (e *exchange) reply(status int, text string) {
	e.out.WriteHeader(max(status, http.StatusOK))
	_, _ = io.WriteString(e.out, text) // the client may have been killed
}

func (e *exchange) pass()      { e.reply(e.forward()) }
func (e *exchange) hang()      { <-e.request.Context().Done() }
func (e *exchange) drop()      { panic(http.ErrAbortHandler) }
func (e *exchange) loseReply() { e.forward(); e.drop() }

func refuse(status int) fault { return func(e *exchange) { e.reply(status, "<html>no</html>") } }

// failItems passes on only the operations for which statusOf returns 0, and fails the others one by one.
func failItems(statusOf func(position int, path string) int) fault {
	return func(e *exchange) {
		if e.bulk == 0 {
			e.pass()
			return
		}
		operations := e.operations()
		statuses, items := make([]int, len(operations)), make([]string, len(operations))
		e.body = nil
		for i, each := range operations {
			if statuses[i] = statusOf(i, each.path); statuses[i] == 0 {
				e.body = append(e.body, each.text...)
			}
		}
		var passed struct{ Items []json.RawMessage }
		if len(e.body) > 0 {
			if _, text := e.forward(); json.Unmarshal([]byte(text), &passed) != nil {
				e.drop()
			}
		}
		for i, status := range statuses {
			if items[i] = fmt.Sprintf(`{"index": {"status": %d, "error": {"type": "injected", "reason": "not this one"}}}`, status); status == 0 {
				items[i], passed.Items = string(passed.Items[0]), passed.Items[1:]
			}
		}
		e.reply(http.StatusOK, `{"items": [`+strings.Join(items, ",")+`]}`)
	}
}
