package events

import (
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const goldenFile = "testdata/events.golden"

var update = flag.Bool("update", false, "add the missing types and schemas to "+goldenFile)

// The golden file has a line for each schema that each type has ever had: the stored
// form in hex, and the JSON form. Journals hold them all, so lines are only added.
func TestGoldenFileHasEveryTypeAsItIsWritten(t *testing.T) {
	text, err := os.ReadFile(goldenFile)
	check(t, err)
	lines := strings.Split(string(text), "\n")
	for _, kind := range Types() {
		at := slices.IndexFunc(samples(), func(e Event) bool { return e.Payload.Type() == kind })
		if at < 0 {
			t.Errorf("%v has no sample", kind)
			continue
		}
		sample := samples()[at]
		for field, value := range reflect.ValueOf(sample.Payload).Elem().Fields() {
			if value.IsZero() {
				t.Errorf("the sample of %v does not set %s", kind, field.Name)
			}
		}
		want := fmt.Sprintf("%x %s", Encode(sample), EncodeJSON(sample))
		at = slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, want[:4]) })
		switch {
		case at < 0 && *update:
			text = fmt.Appendln(text, want)
			check(t, os.WriteFile(goldenFile, text, 0o600))
		case at < 0:
			t.Errorf("%v, schema %d, is not in %s; run this test with -update", kind, kind.Schema(), goldenFile)
		case lines[at] != want:
			t.Errorf("%v has changed, and needs a new schema:\n got %s\nwant %s", kind, want, lines[at])
		}
	}
}

func TestEverySchemaEverWrittenIsStillRead(t *testing.T) {
	text, err := os.ReadFile(goldenFile)
	check(t, err)
	schemas := map[Type]uint8{}
	for line := range strings.Lines(string(text)) {
		stored, exported, _ := strings.Cut(line, " ")
		record, err := hex.DecodeString(stored)
		check(t, err)
		fromJSON, err := DecodeJSON([]byte(exported))
		check(t, err)
		fromRecord, err := Decode(fromJSON.Position, record)
		if err != nil || !reflect.DeepEqual(fromRecord, fromJSON) {
			t.Errorf("the two forms differ (%v): %s", err, line)
		}
		schemas[fromJSON.Payload.Type()]++
	}
	for _, kind := range Types() {
		if schemas[kind] != kind.Schema() {
			t.Errorf("%v has had %d schemas, and %s has %d", kind, kind.Schema(), goldenFile, schemas[kind])
		}
	}
}
