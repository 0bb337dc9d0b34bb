package spill

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

func TestHashedAgreesWithAMapInMemoryOnDiskAndBeyond(t *testing.T) {
	scratch, random, want := t.TempDir(), rand.New(rand.NewPCG(1, 2)), map[string]string{}
	table := NewHashed(scratch)
	defer table.Close()
	for step := range 60_000 {
		if step == 50_000 {
			if table.written == 0 {
				t.Fatal("the table has not spilled")
			}
			table.logged = loggedMax
		}
		key, value := fmt.Sprint(random.IntN(30_000)), strings.Repeat(fmt.Sprint(step), random.IntN(200))
		if want[key] = value; table.Set(key, value) != nil {
			t.Fatalf("step %d fails", step)
		}
		for _, key := range []string{key, fmt.Sprint(random.IntN(30_000))} {
			wanted, isThere := want[key]
			if got, found, err := table.Get(key); got != wanted || found != isThere || err != nil {
				t.Fatalf("step %d: %q has %.20q, want %.20q: %v", step, key, got, wanted, err)
			}
		}
	}
	if left, err := os.ReadDir(scratch); len(left) > 0 || err != nil {
		t.Errorf("a crash would leave %v: %v", left, err)
	}
}
