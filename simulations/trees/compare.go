package trees

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const linesMax = 20

// Paths returns the paths in order.
func (tree Tree) Paths() []string { return slices.Sorted(maps.Keys(tree)) }

// Diff returns a line for each of the first few differences, or "" if there are none.
func Diff(want, got Tree) string {
	var lines []string
	for _, path := range want.Paths() {
		node, found := got[path]
		if !found {
			lines = append(lines, fmt.Sprintf("%q is missing", path))
			continue
		}
		wanted, actual := reflect.ValueOf(want[path]), reflect.ValueOf(node)
		for i := range wanted.NumField() {
			if wanted.Field(i).Equal(actual.Field(i)) {
				continue
			}
			name, format := wanted.Type().Field(i).Name, "%q: %s is %#v, want %#v"
			if name == "Type" || name == "Mode" {
				format = "%q: %s is %#o, want %#o"
			} else if wanted.Field(i).CanUint() {
				format = "%q: %s is %d, want %d"
			}
			lines = append(lines, fmt.Sprintf(format, path, name, actual.Field(i), wanted.Field(i)))
		}
	}
	for _, path := range got.Paths() {
		if _, wanted := want[path]; !wanted {
			lines = append(lines, fmt.Sprintf("%q should not be there", path))
		}
	}
	if len(lines) > linesMax {
		lines = append(lines[:linesMax], fmt.Sprintf("and %d more", len(lines)-linesMax))
	}
	return strings.Join(lines, "\n")
}

// Require stops the test unless the directory holds exactly the tree.
func Require(t testing.TB, want Tree, root string) {
	t.Helper()
	if diff := Diff(want, Describe(t, root)); diff != "" {
		t.Fatalf("%s differs:\n%s", root, diff)
	}
}
