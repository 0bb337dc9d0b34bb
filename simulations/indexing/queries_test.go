package indexing

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/simulations/testbed"
)

var documentedQuery = regexp.MustCompile("(?s)### ([^\n]+)\n[^#]*?```\nGET /(\\S+)\n(.*?)```")

func (a answer) String() string {
	var parts []string
	for _, hit := range a.Hits.Hits {
		parts = append(parts, hit.Source.Path)
	}
	for _, each := range a.Aggregations {
		if each.Buckets == nil {
			parts = append(parts, fmt.Sprint(each.Value))
		}
		for _, bucket := range each.Buckets {
			parts = append(parts, fmt.Sprint(bucket.Key, "=", bucket.Bytes.Value))
		}
	}
	return strings.Join(parts, " ")
}

func TestTheManualsQueriesGiveTheRightAnswers(t *testing.T) {
	testbed.NeedRoot(t, "give a file another owner")
	s := newSite(t, setup{index: withHistory})
	sized := func(n int) string { return strings.Repeat("x", n) }
	s.write(map[string]string{
		"projects/apollo/plan.pdf": sized(1), "projects/apollo/old/scan": sized(20), "projects/apollo-2/film": sized(300), "tmp/gone": sized(5),
	})
	long := time.Now().AddDate(-3, 0, 0)
	must(t, os.Chtimes(filepath.Join(s.source, "projects/apollo/old/scan"), long, long))
	must(t, os.Chown(filepath.Join(s.source, "projects/apollo-2/film"), 54321, -1))
	s.backUp()
	s.remove("tmp/gone")
	s.write(map[string]string{"projects/apollo/new": sized(40)})
	s.rename("projects/apollo/plan.pdf", "projects/plan.pdf")
	s.backUp()

	want := map[string]string{
		"Largest owners":    "54321=300 root=61",
		"Cold data":         "projects/apollo/old/scan 20",
		"A subtree":         "projects/apollo/new projects/apollo/old/scan 60",
		"Growth":            "files=341",
		"Where a file went": "projects/plan.pdf",
	}
	manual, err := os.ReadFile("../../docs/search.md")
	must(t, err)
	queries := documentedQuery.FindAllStringSubmatch(string(manual), -1)
	wantEqual(t, "queries in the manual", len(queries), len(want))
	for _, query := range queries {
		path := strings.NewReplacer("holdfast-history", "$H", "holdfast", "$I").Replace(query[2])
		wantEqual(t, query[1], testbed.Decode[answer](t, s.server.Do("POST /"+path, query[3])).String(), want[query[1]])
	}
}
