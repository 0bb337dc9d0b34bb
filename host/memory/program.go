package memory

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram lets go of the program's code and constants. Starting maps most of them, since the kernel maps the
// neighbours of each page that is touched, and a daemon at rest needs few. They stay in the page cache, among what the
// kernel reclaims first, and come back as they are used.
func unmapProgram() {
	program, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return
	}
	mappings, _ := os.ReadFile("/proc/self/smaps") // with none, all stays as it is
	for _, each := range unchangedParts(string(mappings), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, each.start, each.end-each.start, unix.MADV_DONTNEED) // locked pages stay
	}
}

type span struct{ start, end uintptr }

// unchangedParts returns the read-only mappings of a file that would read back from it as they are. One that has been
// relocated, or has a debugger's breakpoint, has pages of its own, in memory or in swap.
func unchangedParts(smaps, file string) (parts []span) {
	var (
		current          span
		isReadOnlyOfFile bool
		zeroCounts       int
	)
	for line := range strings.Lines(smaps) {
		switch key, value, _ := strings.Cut(line, " "); {
		case !strings.HasSuffix(key, ":"):
			_, err := fmt.Sscanf(key, "%x-%x", &current.start, &current.end)
			isReadOnlyOfFile, zeroCounts = err == nil && strings.HasPrefix(value, "r-") && strings.HasSuffix(value, " "+file+"\n"), 0
		case isReadOnlyOfFile && (key == "Anonymous:" || key == "Swap:") && strings.TrimSpace(value) == "0 kB":
			if zeroCounts++; zeroCounts == 2 {
				parts = append(parts, current)
			}
		}
	}
	return parts
}
