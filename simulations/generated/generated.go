// Package generated keeps the pages of the manual that are made from the code in step with it.
package generated

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "write the generated pages, and do not compare them")

// Marker divides a page. What is above it is written by hand.
const Marker = "<!-- The rest of this page is generated from the code, by \"make reference\". -->\n"

// Check fails the test unless a page has the text below its Marker. With -update, it writes the text there.
func Check(t *testing.T, page, text string) {
	t.Helper()
	whole, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	byHand, present, marked := strings.Cut(string(whole), Marker)
	switch {
	case !marked:
		t.Fatalf("%s lacks the line %s", page, Marker)
	case present == text:
	case *update:
		if err := os.WriteFile(page, []byte(byHand+Marker+text), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("%s is stale; run \"make reference\":\n%s", page, cmp.Diff(strings.Split(present, "\n"), strings.Split(text, "\n")))
	}
}

// Prose escapes what Markdown would take for markup in plain text.
func Prose(text string) string {
	return strings.NewReplacer("*", `\*`, "|", `\|`, "<", `\<`, "[", `\[`).Replace(text)
}
