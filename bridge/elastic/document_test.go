package elastic_test

import (
	"encoding/base64"
	"math"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/storage/owner"
	"github.com/holdfast/holdfast/storage/tree"
)

var must = testbed.Check

// No one file system gives all of these, so the entries are made by hand.
func TestTheServerTakesAnyEntryAndGivesItBack(t *testing.T) {
	server := testbed.NeedSearch(t)
	client, err := elastic.Connect(config.Index{URL: server.URL}, nil)
	must(t, err)
	defer client.Close()
	_, err = client.Prepare(t.Context(), server.Index, 1)
	must(t, err)

	at := func(seconds int64) tree.Entry {
		when := tree.Time{Seconds: seconds, Nanoseconds: math.MaxUint32}
		return tree.Entry{Mtime: when, Ctime: when, Btime: when, Atime: when}
	}
	deep := strings.Repeat("d/", 20_000)
	entries := map[string]tree.Entry{
		"first": at(math.MinInt64), "last": at(math.MaxInt64), "1969": at(-1), "2300": at(10413792000),
		"huge":     {Inode: math.MaxUint64, Size: math.MaxInt64, Allocated: math.MaxUint64, Links: math.MaxUint32},
		"stranger": {UID: math.MaxUint32 - 1, GID: math.MaxUint32 - 1},
		"\xfe":     {}, "\xff": {}, "\x01\n\"\\": {}, deep + "a": {}, deep + "b": {},
		strings.Repeat("\xff", 40_000): {}, strings.Repeat("語", 8191): {}, strings.Repeat("😀/", 9000): {}, "a." + strings.Repeat("😀", 8190): {},
	}
	scope, owners := elastic.Scope{Host: `h" OR *`, Dataset: "d"}, owner.NewNames()
	var batch elastic.Batch
	sent := map[string]elastic.Facts{}
	for path, entry := range entries {
		entry.Name, entry.Type = path[strings.LastIndexByte(path, '/')+1:], tree.File
		document := elastic.Document{Facts: scope.Facts(path, &entry, owners), From: elastic.Text(path)}
		sent[scope.ID(path, "")] = document.Facts
		batch.Add(elastic.Operation{ID: scope.ID(path, ""), Version: 1, Document: &document, Path: path[:min(len(path), 20)]})
	}
	var outcome elastic.Outcome
	must(t, client.Send(t.Context(), server.Index, &batch, elastic.Retrying{}, &outcome))
	must(t, client.Refresh(t.Context(), server.Index))
	found := map[string]elastic.Facts{}
	must(t, client.Scan(t.Context(), server.Index, scope, func(document elastic.Found) error {
		if found[document.ID] = document.Facts; document.Facts != sent[document.ID] {
			t.Errorf("%.40q came back changed", document.Path)
		}
		return nil
	}))
	if len(found) != len(entries) {
		t.Fatalf("the index has %d of %d documents; rejected: %q", len(found), len(entries), outcome.Rejected)
	}
	of := func(path string) elastic.Facts { return found[scope.ID(path, "")] }
	for got, want := range map[string]string{
		of("first").Mtime: "0001-01-01T00:00:00.999999999Z", of("last").Mtime: "9999-12-31T23:59:59.999999999Z",
		of("stranger").Owner: "4294967294", of("\xfe").PathBase64: base64.StdEncoding.EncodeToString([]byte{0xfe}),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if n, err := client.Count(t.Context(), server.Index, elastic.Scope{Host: "*", Dataset: "d"}); n != 0 || err != nil {
		t.Errorf("a host named * has %d documents of another: %v", n, err)
	}
}
