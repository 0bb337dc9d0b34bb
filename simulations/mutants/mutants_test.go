package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestEveryPatchStillApplies(t *testing.T) {
	testbed.NeedProgram(t, "git")
	patches, _ := filepath.Glob("patches/*.patch")
	if len(patches) < 5 {
		t.Fatalf("found only %q", patches)
	}
	for _, patch := range patches {
		if _, err := plant("../..", patch, t.TempDir()); err != nil {
			t.Errorf("%s: %v", patch, err)
		}
	}
}

func TestStalePatchIsRefused(t *testing.T) {
	testbed.NeedProgram(t, "git")
	patch := filepath.Join(t.TempDir(), "stale.patch")
	if err := os.WriteFile(patch, []byte("--- a/go.mod\n+++ b/go.mod\n@@ -1 +1 @@\n-module other\n+module changed\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := plant("../..", patch, t.TempDir()); err == nil {
		t.Error("it was applied")
	}
}

func TestOnlyABrokenRuleIsACatch(t *testing.T) {
	if found, err := parseCatch("seed 1\nseed 2\nseed 2: rule 1: lost\n"); err != nil || found != (catch{2, "rule 1: lost"}) {
		t.Errorf("got %v, %v", found, err)
	}
	if found, err := parseCatch("seed 1\npanic: nil map\n"); err == nil {
		t.Errorf("a panic counts as %v", found)
	}
}
