package server

import (
	"net/http"

	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/console"
)

// consoleRoutes are the console's files, and the routes that give each of its views in one request.
func (s *Server) consoleRoutes(r router, mux *http.ServeMux) {
	console.Mount(mux)
	answer(r, route{accessGroup, "POST /v1/session", "Sign a browser in", anybody}, s.beginSession)
	answer(r, route{accessGroup, "DELETE /v1/session", "Sign a browser out", anyUser}, s.endSession)

	answer(r, route{engineGroup, "GET /v1/overview", "Show how each dataset is protected", on(access.View)}, newOverviews(s).show)
	answer(r, route{engineGroup, "GET /v1/board", "List and count the newest jobs", on(access.View)}, s.showBoard)
	answer(r, route{engineGroup, "GET /v1/jobs/{job}/timeline", "Show a job with its events", on(access.View)}, s.showTimeline)
}
