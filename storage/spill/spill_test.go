package spill

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestATableOnDiskAnswersAsOneInMemory(t *testing.T) {
	scratch, padding := t.TempDir(), strings.Repeat("v", 10_000)
	table := New(scratch)
	for _, version := range []string{"old", "new"} {
		for i := range 1000 {
			if err := table.Set(fmt.Sprintf("%03d", i*7%1000), version+padding); err != nil {
				t.Fatal(err)
			}
		}
	}
	value, found, err := table.Get("000")
	if _, invented, _ := table.Get("none"); value != "new"+padding || !found || invented || err != nil || table.disk == nil {
		t.Errorf("%.10q, %t, %t, %v", value, found, invented, err)
	}
	rows := 0
	err = table.Each(func(key, value string) error {
		if rows++; key != fmt.Sprintf("%03d", rows-1) || value != "new"+padding {
			return fmt.Errorf("%s holds %.10q", key, value)
		}
		return nil
	})
	table.Close()
	if left, _ := os.ReadDir(scratch); err != nil || rows != 1000 || len(left) > 0 {
		t.Errorf("%d rows, %v left behind: %v", rows, left, err)
	}
}

func TestASorterGivesEachKeyOnceInOrder(t *testing.T) {
	for _, count := range []int{100, keysInMemoryMax} {
		sorter := NewSorter(t.TempDir())
		for i := count - 1; i >= 0; i-- {
			sorter.Add([]string{fmt.Sprintf("%06d", i), fmt.Sprintf("%06d", i/2)})
		}
		keys := 0
		err := sorter.Each(func(key string) error {
			if keys++; key != fmt.Sprintf("%06d", keys-1) {
				return errors.New(key)
			}
			return nil
		})
		if sorter.Close(); err != nil || keys != count || (sorter.table != nil) != (count > 100) {
			t.Errorf("%d of %d keys: %v", keys, count, err)
		}
	}
}

func TestAFullDiskIsAnError(t *testing.T) {
	table := New(testbed.Mount(t, testbed.Tmpfs, 6<<20).Dir)
	defer table.Close()
	if err := table.Set("key", string(trees.Noise(1, memoryBytesMax))); !errors.Is(err, unix.ENOSPC) {
		t.Error(err)
	}
}

func TestOnlyAbandonedTablesAreSweptUp(t *testing.T) {
	scratch := t.TempDir()
	trees.Write(t, scratch, map[string]string{"holdfast-spill-dead/": "", "holdfast-spill-live/": "", "other/": ""})
	lock, err := lockDirectory(filepath.Join(scratch, "holdfast-spill-live"))
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	for path := range trees.Describe(t, scratch) {
		if err := os.Chtimes(filepath.Join(scratch, path), time.Time{}, time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
	}
	removeAbandoned(scratch)
	if left := fmt.Sprint(trees.Describe(t, scratch).Paths()); left != "[. holdfast-spill-live other]" {
		t.Error(left)
	}
}
