package simulator

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/host/server"
)

// request calls a route of the real API, such as "POST /v1/backups", until the answer is neither missing nor a fault of
// the server. accept, if not nil, is told of success.
func request[B any](w *world, route string, body B, accept func()) {
	text, err := json.Marshal(body)
	if err != nil {
		w.violate("%s: %v", route, err)
	}
	method, path, _ := strings.Cut(route, " ")
	ask(w, route, func(p *process) (status int, final bool) {
		handler := p.handler
		if handler == nil {
			return 0, false
		}
		in := httptest.NewRequestWithContext(server.WithLocalUser(p.ctx, "root"), method, path, bytes.NewReader(text))
		in.Header.Set("Content-Type", "application/json")
		out := httptest.NewRecorder()
		handler().ServeHTTP(out, in)
		if p.alive() && (out.Code == http.StatusBadRequest || out.Code == http.StatusUnprocessableEntity) {
			w.violate("%s is refused as malformed: %s", route, out.Body)
		}
		return out.Code, out.Code < http.StatusInternalServerError
	}, func(status int) {
		w.note("answer %d to %s", status, route)
		if status < http.StatusMultipleChoices && accept != nil {
			accept()
		}
	})
}

// newJobID returns an id for a client to choose, which makes its request safe to repeat.
func (w *world) newJobID() string {
	id, _ := job.NewID(w.ids) // the source never fails
	return id
}

// submit is request for a route that starts the job with an id.
func submit[B any](w *world, route, id string, body B) {
	request(w, route, body, func() { w.jobs.acknowledge(id) })
}
