package eventstore_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/simulations/esdbdouble"
)

// A subject is a server, and what its administrator can do to a stream.
type subject struct {
	eventstore.Server
	administrator
}

type administrator interface {
	Hide(stream string, before uint64)
	Delete(stream string)
	Tombstone(stream string)
}

func TestContractInMemory(t *testing.T) {
	streams := &esdbdouble.Streams{}
	runContract(t, subject{streams, streams})
}

func TestContractWithTheDouble(t *testing.T) {
	node := esdbdouble.Start(t, esdbdouble.Options{Password: "p@ss/word?"})
	runContract(t, subject{connect(t, node.URL()), node})
}

// This skips even where every other test is required, since no server is packaged.
func TestContractWithARealServer(t *testing.T) {
	url := os.Getenv("HOLDFAST_TEST_ESDB")
	if url == "" {
		t.Skip("needs HOLDFAST_TEST_ESDB, the URL of an EventStoreDB that tests may write to")
	}
	client := connect(t, url)
	parsed := settingsFor(t, url).URL
	options, err := esdb.ParseConnectionString(parsed.String())
	must(t, err)
	options.Username, options.Password = parsed.Credentials()
	library, err := esdb.NewClient(options)
	must(t, err)
	defer library.Close()
	runContract(t, subject{client, realAdministrator{t, library}})
}

type realAdministrator struct {
	t       *testing.T
	library *esdb.Client
}

func (a realAdministrator) Hide(stream string, before uint64) {
	var metadata esdb.StreamMetadata
	metadata.SetTruncateBefore(before)
	a.report(a.library.SetStreamMetadata(a.t.Context(), stream, esdb.AppendToStreamOptions{}, metadata))
}

func (a realAdministrator) Delete(stream string) {
	a.report(a.library.DeleteStream(a.t.Context(), stream, esdb.DeleteStreamOptions{}))
}

func (a realAdministrator) Tombstone(stream string) {
	a.report(a.library.TombstoneStream(a.t.Context(), stream, esdb.TombstoneStreamOptions{}))
}

func (a realAdministrator) report(_ any, err error) {
	if err != nil {
		a.t.Error(err)
	}
}

// A trial is one test of the contract, in a stream of its own.
type trial struct {
	*testing.T
	subject
	host, stream string
}

func (c trial) appends(at uint64, records []eventstore.Record, wantLast uint64) {
	c.Helper()
	if last, err := c.Append(c.Context(), c.stream, at, records); err != nil || last != wantLast {
		c.Fatalf("append at %d: last revision %d, %v; want %d", at, last, err, wantLast)
	}
}

func (c trial) conflicts(at uint64, records []eventstore.Record) {
	c.Helper()
	if _, err := c.Append(c.Context(), c.stream, at, records); !errors.Is(err, eventstore.ErrConflict) {
		c.Fatalf("append at %d: %v; want a conflict", at, err)
	}
}

func (c trial) reads(from uint64, count int, want []eventstore.Record) {
	c.Helper()
	got, err := c.Read(c.Context(), c.stream, from, count)
	must(c.T, err)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		c.Fatalf("read from %d (-want +got):\n%s", from, diff)
	}
}

func (c trial) endsWith(want *eventstore.Record) {
	c.Helper()
	got, err := c.Last(c.Context(), c.stream)
	must(c.T, err)
	if diff := cmp.Diff(want, got); diff != "" {
		c.Fatalf("last record (-want +got):\n%s", diff)
	}
}

// numbered returns records that are to get the revisions from 0.
func numbered(count int) (records []eventstore.Record) {
	for i := range uint64(count) {
		records = append(records, eventstore.Record{
			ID: uuid.New(), Revision: i, Type: "test", Data: fmt.Appendf(nil, `{"n":%d}`, i), Metadata: []byte(`{"of":"é"}`),
		})
	}
	return records
}

var contract = map[string]func(c trial, r []eventstore.Record){
	"a missing stream reads as empty": func(c trial, r []eventstore.Record) {
		c.reads(0, 10, nil)
		c.endsWith(nil)
		c.conflicts(1, r)
	},
	"records come back as they were appended": func(c trial, r []eventstore.Record) {
		c.appends(0, r[:2], 1)
		c.appends(2, r[2:], 5)
		c.reads(0, 10, r)
		c.reads(2, 3, r[2:5])
		c.reads(6, 10, nil)
		c.endsWith(&r[5])
	},
	"an append anywhere but at the end conflicts": func(c trial, r []eventstore.Record) {
		c.appends(0, r[:2], 1)
		c.conflicts(0, r[2:3])
		c.conflicts(1, r[2:3])
		c.conflicts(3, r[2:3])
		c.reads(0, 10, r[:2])
	},
	"a repeated append adds nothing, whatever its data": func(c trial, r []eventstore.Record) {
		c.appends(0, r[:2], 1)
		c.appends(2, r[2:4], 3)
		c.appends(0, r[:2], 1)
		c.appends(2, []eventstore.Record{{ID: r[2].ID, Type: "other", Data: []byte("{}")}}, 2)
		c.reads(0, 10, r[:4])
	},
	"an append that is repeated in part conflicts": func(c trial, r []eventstore.Record) {
		c.appends(0, r[:3], 2)
		c.conflicts(1, r[1:5])
		c.reads(0, 10, r[:3])
	},
	"the largest append is taken": func(c trial, r []eventstore.Record) {
		r[0].Data = nil
		r[0].Data = []byte(`"` + strings.Repeat("x", eventstore.AppendBytesMax-r[0].SizeBytes()-2) + `"`)
		c.appends(0, r[:1], 0)
		if got, err := c.Read(c.Context(), c.stream, 0, 1); err != nil || len(got) != 1 || !bytes.Equal(got[0].Data, r[0].Data) {
			c.Fatalf("read %d records, and not the one: %v", len(got), err)
		}
	},
	"hidden records are passed over": func(c trial, r []eventstore.Record) {
		c.appends(0, r, 5)
		c.Hide(c.stream, 2)
		c.reads(0, 10, r[2:])
		c.Hide(c.stream, 6)
		c.endsWith(nil)
		c.conflicts(0, numbered(1))
	},
	"a deleted stream goes on with its numbers": func(c trial, r []eventstore.Record) {
		c.appends(0, r[:3], 2)
		c.Delete(c.stream)
		c.endsWith(nil)
		c.appends(0, r[3:], 5)
		c.reads(0, 10, r[3:])
	},
	"a journal goes there and comes back": func(c trial, _ []eventstore.Record) {
		h := newHost(c.T, c.Server, c.host)
		h.work(30)
		h.trim()
		h.work(30)
		h.catchUp()
		h.checkCopy()
	},
	"a stream that is deleted for good is an error": func(c trial, r []eventstore.Record) {
		c.appends(0, r[:1], 0)
		c.Tombstone(c.stream)
		_, readErr := c.Last(c.Context(), c.stream)
		_, appendErr := c.Append(c.Context(), c.stream, 1, r[1:2])
		if all := fmt.Sprint(readErr, appendErr); strings.Count(all, "deleted") != 2 {
			c.Fatal(all)
		}
	},
}

func runContract(t *testing.T, server subject) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			host := "test" + rand.Text()
			test(trial{t, server, host, eventstore.StreamOf(host)}, numbered(6))
		})
	}
}

func settingsFor(t *testing.T, url string) (settings config.EventStore) {
	t.Helper()
	must(t, settings.URL.UnmarshalText([]byte(url)))
	return settings
}

func connect(t *testing.T, url string) *eventstore.Client {
	t.Helper()
	client := eventstore.NewClient(settingsFor(t, url))
	t.Cleanup(client.Close)
	return client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
