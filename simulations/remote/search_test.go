package remote

import (
	"os"
	"testing"

	"github.com/holdfast/holdfast/simulations/trees"
)

func TestOneProfileFindsNothingOfAnothers(t *testing.T) {
	s := newSite(t)
	for dataset, secret := range map[string]string{"ledger": "salaries", "leads": "prospects"} {
		dir := s.root + "/open/" + dataset
		trees.Write(t, dir, map[string]string{secret + ".new": "", secret + ".old": ""})
		s.admin.snapshot(dataset)
		must(t, os.Remove(dir+"/"+secret+".old"))
		s.admin.snapshot(dataset)
	}
	sales := s.user("s", s.role("sales", "view"))
	for request, suffix := range map[string]string{"GET /v1/files": ".new", "GET /v1/files?pattern=s.&deleted=true": ".old"} {
		s.admin.want(200, request, "", "salaries"+suffix, "prospects"+suffix)
		wantNotIn(t, request, sales.want(200, request, "", "prospects"+suffix), "salaries", "ledger")
	}
	for _, request := range []string{
		"GET /v1/files?dataset=ledger", "GET /v1/files?snapshot=ledger@1", "GET /v1/files?dataset=absent",
		"GET /v1/snapshots/ledger@1/usage", "GET /v1/datasets/ledger/history?path=a",
	} {
		sales.want(403, request, "")
	}
}
