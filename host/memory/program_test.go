package memory

import (
	"os"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestOnlyWhatReadsBackFromTheProgramIsUnmapped(t *testing.T) {
	mapping := func(header, anonymous, swap string) string {
		return header + "\nRss:   64 kB\nAnonymous:   " + anonymous + " kB\nSwap:   " + swap + " kB\nSwapPss:   0 kB\nVmFlags: rd mr\n"
	}
	smaps := mapping("1000-2000 r-xp 00000000 fe:00 7   /usr/bin/hold fast", "0", "0") +
		mapping("2000-3000 r--p 00001000 fe:00 7   /usr/bin/hold fast", "0", "0") +
		mapping("3000-4000 r--p 00002000 fe:00 7   /usr/bin/hold fast", "4", "0") +
		mapping("4000-5000 r--p 00003000 fe:00 7   /usr/bin/hold fast", "0", "40") +
		mapping("5000-6000 rw-p 00004000 fe:00 7   /usr/bin/hold fast", "0", "0") +
		mapping("6000-7000 r--p 00000000 fe:00 8   /opt/usr/bin/hold fast", "0", "0") +
		mapping("7000-8000 r--p 00000000 00:00 0 ", "0", "0")
	if got, want := unchangedParts(smaps, "/usr/bin/hold fast"), []span{{0x1000, 0x2000}, {0x2000, 0x3000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestAProgramRunsOnWithoutItsPages(t *testing.T) {
	Release()
	program, err := os.Executable()
	testbed.Check(t, err)
	smaps, err := os.ReadFile("/proc/self/smaps")
	testbed.Check(t, err)
	if len(unchangedParts(string(smaps), program)) == 0 {
		t.Errorf("no part of %s is found in:\n%s", program, smaps)
	}
}
