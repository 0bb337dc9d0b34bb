package main

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSmallFilesAreDistinctRepeatableAndChangedAHundredAtATime(t *testing.T) {
	const count = filesPerDir + 50
	original, edited := t.TempDir(), t.TempDir()
	for _, root := range []string{original, edited} {
		if err := writeSmallFiles(t.Context(), root, count); err != nil {
			t.Fatal(err)
		}
	}
	read := func(root string, i int) []byte {
		text, err := os.ReadFile(smallFilePath(root, i))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}

	seen := map[string]bool{}
	for i := range count {
		text := read(original, i)
		if len(text) < 100 || len(text) > 2000 || seen[string(text)] {
			t.Fatalf("file %d is a copy or of the wrong size: %q", i, text)
		}
		seen[string(text)] = true
	}

	for _, want := range []int{changedFiles, 0} {
		if err := toggleScattered(edited, count); err != nil {
			t.Fatal(err)
		}
		differing := 0
		for i := range count {
			if !bytes.Equal(read(original, i), read(edited, i)) {
				differing++
			}
		}
		if differing != want {
			t.Errorf("%d files differ, want %d", differing, want)
		}
	}
}

func TestNoCommandInheritsTheUsersServer(t *testing.T) {
	t.Setenv("HOLDFAST_SERVER", "the user's")
	for _, cmd := range []*exec.Cmd{
		holdfast("holdfast").command(t.Context(), &repository{}, "prune"),
		(&daemon{}).command(t.Context(), "status"),
		(&indexRun{bench: &bench{}}).command(t.Context(), "backup"),
	} {
		if slices.Contains(cmd.Environ(), "HOLDFAST_SERVER=the user's") {
			t.Errorf("%v would go to that server", cmd.Args)
		}
	}
}

func TestMedianIgnoresAnOutlierInEachFigure(t *testing.T) {
	got := median([]sample{{900, 2, 7}, {1, 3, 8}, {2, 900, 900}})
	if want := (sample{2, 3, 8}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTableSaysWhichTargetsAreMet(t *testing.T) {
	var table strings.Builder
	printTable(&table, "", []line{
		faster("quick", 2*time.Second, "restic", 5*time.Second, 2.25),
		faster("slow", 2*time.Second, "restic", 4*time.Second, 2.25),
		smaller("large", 2<<20, "restic", 1<<20, 1),
	})
	want := `| quick | 2.000 s | restic 5.000 s | 2.50x | 2.25x | yes |
| slow | 2.000 s | restic 4.000 s | 2.00x | 2.25x | **no** |
| large | 2.00 MiB | restic 1.00 MiB | 0.50x | 1x | **no** |
`
	if !strings.Contains(table.String(), want) {
		t.Errorf("got\n%swant\n%s", &table, want)
	}
}
