package events

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func exportLines(t *testing.T) []string {
	t.Helper()
	var text strings.Builder
	check(t, WriteExport(&text, view(t, trimmedJournal(t, Options{FS: vfs.NewMem()}))))
	return slices.Collect(strings.Lines(text.String()))
}

func openText(text string) (*Export, error) {
	return OpenExport("saved", io.NopCloser(strings.NewReader(text)))
}

func readText(text string) (all []Event, err error) {
	export, err := openText(text)
	if err != nil {
		return nil, err
	}
	for event, err := range Checked(export) {
		if err != nil {
			return nil, err
		}
		all = append(all, event)
	}
	return all, nil
}

func TestExportReadsTheSameHoweverItWasSaved(t *testing.T) {
	text := strings.Join(exportLines(t), "")
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	check(t, err)
	for _, saved := range []string{text, "\ufeff" + crlf, wide, strings.TrimSpace(text), text + "\n \n", strings.ReplaceAll(text, `":`, `" : `)} {
		export, err := openText(saved)
		check(t, err)
		wantEvents(t, Checked(export), afterTrim...)
	}
}

func TestBadExportNamesThePosition(t *testing.T) {
	lines := exportLines(t)
	whole := strings.Join(lines, "")
	edit := func(line int, old, replacement string) string {
		return strings.Replace(whole, lines[line], strings.Replace(lines[line], old, replacement, 1), 1)
	}
	for text, want := range map[string]string{
		"":                                         "before position 1",
		lines[0] + lines[1] + lines[2]:             "cut short after position 6",
		whole[:len(whole)-9]:                       "line 4: after position 6",
		lines[1] + lines[2] + lines[3]:             "begins at position 3",
		lines[0] + lines[2] + lines[3]:             "base up to position 6 has 2 events",
		lines[0] + lines[1] + lines[3]:             "position 6 cannot be found",
		whole + lines[3]:                           "position 7 comes after",
		lines[0] + strings.Repeat("x", 4<<20):      "line 2: after position 1",
		edit(1, `"text":"r"`, `"text":"R"`):        "position 3 (job.message) does not match its checksum",
		edit(1, "job.message", "job.dream"):        `position 3 is of unknown type "job.dream": written by a newer`,
		edit(3, `"schema":1`, `"schema":300`):      "position 7 is job.message with schema 300",
		edit(0, `"format":1`, `"format":2`):        "base at position 6 has format 2",
		edit(0, `"head":7`, `"head":6`):            `"export" at position 1 does not match its checksum`,
		edit(2, `"level":"INFO"`, `"level":false`): "position 6 (job.message): level",
	} {
		if _, err := readText(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNoCutAndNoChangedByteOfAnExportPassesForOtherEvents(t *testing.T) {
	whole := strings.TrimSpace(strings.Join(exportLines(t), ""))
	want, err := readText(whole)
	check(t, err)
	intact, err := openText(whole)
	check(t, err)
	for i := range len(whole) {
		if _, err := readText(whole[:i]); err == nil {
			t.Fatalf("cut at byte %d, it passes", i)
		}
		changed := []byte(whole)
		changed[i] ^= 1
		if got, err := readText(string(changed)); err == nil && !cmp.Equal(want, got) {
			t.Fatalf("byte %d: %s", i, cmp.Diff(want, got))
		}
		if export, err := openText(string(changed)); err == nil && export.Extent() != intact.Extent() {
			t.Fatalf("byte %d: %s", i, cmp.Diff(intact.Extent(), export.Extent()))
		}
	}
}

func TestExportThatGoesOnPastItsHeadIsRefused(t *testing.T) {
	all := samples()
	first, second := all[0], all[1]
	first.Position, second.Position = 1, 2
	text := string(encodeJSON(first, &Extent{Format: BaseFormat, Head: 1})) + "\n" + string(EncodeJSON(second))
	if _, err := readText(text); err == nil || !strings.Contains(err.Error(), "position 2 is past the head") {
		t.Errorf("got %v", err)
	}
}

func TestLargestEventFitsItsJSONLimit(t *testing.T) {
	for _, filler := range []string{"\x00", "\xff", `"`, `a"`} {
		event := Event{Payload: &JobMessage{Text: strings.Repeat(filler, EventBytesMax/len(filler))}}
		if size := len(EncodeJSON(event)); size > JSONBytesMax {
			t.Errorf("%q: %d bytes", filler, size)
		}
	}
}

func FuzzExport(f *testing.F) {
	for _, event := range samples() {
		f.Add(encodeJSON(event, &Extent{Format: BaseFormat, Base: Base{Position: event.Position, Events: 1}, Head: event.Position}))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		all, err := readText(string(text))
		if err != nil && !strings.Contains(err.Error(), "position") {
			t.Errorf("no position in %v", err)
		}
		for _, event := range all {
			if again, err := DecodeJSON(EncodeJSON(event)); err != nil || !bytes.Equal(Encode(again), Encode(event)) {
				t.Errorf("%v\n%s", err, cmp.Diff(event, again))
			}
		}
	})
}
