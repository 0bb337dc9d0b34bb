package server

import (
	"net/http"
	"strings"
	"testing"
)

func TestASatellitesAnswerIsOnlyDataToABrowser(t *testing.T) {
	const opaque = "application/octet-stream"
	for theirs, want := range map[string]string{
		"application/json": "application/json", "text/plain; version=0.0.4": "text/plain; version=0.0.4",
		"text/html": opaque, "text/javascript": opaque, "image/svg+xml": opaque, "application/json, text/html": opaque, "": opaque,
	} {
		got := passedOn(http.Header{
			"Content-Type": {theirs, "text/html"}, "Content-Disposition": {"attachment"}, "Content-Security-Policy": {"default-src *"},
			"Set-Cookie": {"a=b"}, "Location": {"/console/"}, "Refresh": {"0"}, "Clear-Site-Data": {`"*"`},
		})
		if types := strings.Join(got["Content-Type"], ","); types != want {
			t.Errorf("%q is passed on as %q", theirs, types)
		}
		if got.Get("Set-Cookie")+got.Get("Location")+got.Get("Refresh")+got.Get("Clear-Site-Data") != "" ||
			got.Get("Content-Disposition") != "attachment" || got.Get("X-Content-Type-Options") != "nosniff" ||
			!strings.HasPrefix(got.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("the headers are %v", got)
		}
	}
}
