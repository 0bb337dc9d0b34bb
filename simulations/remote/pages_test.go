package remote

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// wantPages requires the same items, as describe puts them, in pages of every size.
func wantPages[Item any](t *testing.T, s *site, request string, describe func(Item) string, want ...string) {
	t.Helper()
	for _, limit := range []int{1, 2, 1000} {
		var got []string
		for after := ""; ; {
			page := testbed.Decode[api.Page[Item]](t, s.admin.want(200, fmt.Sprintf("GET %s&limit=%d&after=%s", request, limit, after), ""))
			for _, item := range page.Items {
				got = append(got, describe(item))
			}
			if after = page.Next; after == "" || len(page.Items) > limit || len(got) > len(want) {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s in pages of %d: %q, want %q", request, limit, got, want)
		}
	}
}

func TestPagesMakeUpTheWholeAnswer(t *testing.T) {
	s := newSite(t)
	dir, snapshots := s.root+"/open/notes", 0
	s.admin.want(200, "PUT /v1/datasets/notes", fmt.Sprintf(`{"name": "notes", "paths": [%q]}`, dir))
	take := func() string {
		s.admin.snapshot("notes")
		snapshots++
		return fmt.Sprint("notes@", snapshots)
	}
	trees.Write(t, s.root+"/open/leads", map[string]string{"x/note": ""})
	s.admin.snapshot("leads")
	trees.Write(t, dir, map[string]string{"x/note": "one", "x/note\xff": "", "x/swap": "", "x/zero": ""})
	first := take()
	// A page of versions reads 64 snapshots at a time, and these put an unchanged file across that edge.
	for range 64 {
		take()
	}
	must(t, os.Remove(dir+"/x/swap"))
	trees.Write(t, dir, map[string]string{"x/note": "two", "x/swap/inner": ""})
	second := take()
	must(t, os.Remove(dir+"/x/note"))
	third := take()

	wantPages(t, s, "/v1/datasets/notes/versions?path=x/note", func(v api.Version) string { return v.Change + " in " + v.Snapshot },
		"removed in "+third, "modified in "+second, "added in "+first)
	wantPages(t, s, "/v1/snapshots/"+third+"/comparison?path=x&since="+first, func(c api.Change) string { return c.Change + " " + c.Raw() },
		"removed x/note", "removed x/swap", "added x/swap")
	wantPages(t, s, "/v1/snapshots/"+second+"/entries?path=x&prefix=no", api.Item.Raw, "x/note", "x/note\xff")
	found := func(f api.Found) string { return f.Dataset + " " + f.Raw() }
	wantPages(t, s, "/v1/matches?pattern=note", found, "leads x/note", "notes x/note\xff")
	wantPages(t, s, "/v1/matches?pattern=note&deleted=true", found, "notes x/note")
	wantPages(t, s, "/v1/matches?path=x/swap&snapshot="+second, found, "notes x/swap/inner")
	for _, each := range []string{first, third} {
		s.admin.want(200, "PUT /v1/snapshots/"+each+"/hold", "{}")
	}
	wantPages(t, s, "/v1/snapshots?dataset=notes&order=newest&held=true", func(s api.Snapshot) string { return s.Snapshot }, third, first)

	s.admin.want(400, "GET /v1/matches?after=*", "", "not the start of a page")
	s.admin.want(400, "GET /v1/matches?path=x", "", "name its snapshot")
	s.admin.want(404, "GET /v1/snapshots/"+third+"/comparison?path=x/zero&since="+first, "", "a directory")
}
