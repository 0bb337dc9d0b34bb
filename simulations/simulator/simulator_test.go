package simulator

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 0, "how many seeds to run; 0 is the fixed set")
	soak      = flag.Duration("soak", 0, "run seeds for this long")
	trace     = flag.Bool("trace", false, "print whole traces")
	scenario  = flag.String("scenario", "*", "the scenario to play")
)

func TestMain(m *testing.M) {
	// Each look at a store makes buffers and a temporary file, and the heap is small.
	debug.SetGCPercent(400)
	if err := os.Setenv("TMPDIR", "/dev/shm"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func isRacing() bool {
	info, _ := debug.ReadBuildInfo()
	return strings.Contains(info.String(), "-race=true")
}

// count returns how many seeds to run: those asked for, or fewer under the race detector.
func count(usual, racing uint64) uint64 {
	switch {
	case *seeds > 0:
		return *seeds
	case isRacing():
		return racing
	}
	return usual
}

func requireSound(t *testing.T, report *Report, replay string) {
	t.Helper()
	if *trace {
		fmt.Print(report.Tail(len(report.Trace)))
	}
	if report.Violation != "" {
		t.Fatalf("seed %d: %s\n%s\nreplay it with: make simulate SEED=%[1]d%[4]s TRACE=1", report.Seed, report.Violation, report.Tail(30), replay)
	}
}

func TestSeeds(t *testing.T) {
	var total Activity
	began := time.Now()
	for seed := *firstSeed; *soak == 0 && seed-*firstSeed < count(20, 2) || time.Since(began) < *soak; seed++ {
		// A panic in Pebble's background ends the process, so the seed is named first.
		t.Logf("seed %d", seed)
		report := Explore(t, seed)
		requireSound(t, report, "")
		t.Logf("trace %s, %v", report.Digest(), report.Activity)
		total.Add(report.Activity)
	}
	t.Logf("in all: %v", total)
}

// A scenario with $N is played with N = 1, 2, ... until it ends before the crash that it has arranged.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/" + *scenario + ".scenario")
	if len(files) == 0 {
		t.Fatalf("there is no scenario %q", *scenario)
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".scenario")
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			if script := string(text); strings.Contains(script, "$N") {
				sweep(t, name, script)
			} else {
				for i := range count(2, 1) {
					requireSound(t, Play(t, *firstSeed+i, script), " SCENARIO="+name)
				}
			}
		})
	}
}

// sweep uses N as the seed, so that one number replays a failure.
func sweep(t *testing.T, name, script string) {
	stride := uint64(1)
	if isRacing() {
		stride = 13
	}
	for n := *firstSeed; *seeds == 0 || n-*firstSeed < *seeds; n += stride {
		report := Play(t, n, strings.ReplaceAll(script, "$N", strconv.FormatUint(n, 10)))
		if requireSound(t, report, " SCENARIO="+name); report.Outlasted {
			t.Logf("the script makes fewer than %d writes", n)
			return
		}
	}
}

// The other processes run meanwhile, so each side is under load, and on another number of threads.
func TestSameSeedSameTrace(t *testing.T) {
	const seed = 7
	outputs := make(chan string)
	threads := []string{"1", "8"}
	for _, count := range threads {
		other := exec.Command(os.Args[0], "-test.run=^TestSeeds$", "-test.v", "-seeds=1", fmt.Sprint("-seed=", seed))
		other.Env = append(os.Environ(), "GOMAXPROCS="+count)
		go func() {
			output, _ := other.CombinedOutput() // a failure leaves no digest
			outputs <- string(output)
		}()
	}
	first, second := Explore(t, seed), Explore(t, seed)
	for i, line := range first.Trace {
		if i >= len(second.Trace) || line != second.Trace[i] {
			t.Errorf("two runs part at line %d, %v", i, line)
			break
		}
	}
	for range threads {
		if output := <-outputs; !strings.Contains(output, "trace "+first.Digest()) {
			t.Errorf("want trace %s from another process:\n%s", first.Digest(), output)
		}
	}
	if Play(t, 1, "").Digest() == Play(t, 2, "").Digest() {
		t.Error("two seeds give one trace")
	}
}

func TestScriptMistakesAreNamed(t *testing.T) {
	for script, want := range map[string]string{
		"dance":                   `no verb "dance"`,
		"wait":                    "missing",
		"wait soon":               "soon",
		"backup nothing":          `"nothing" is not one of`,
		"prune now":               "does not take",
		"restore docs@9":          "no backup has reported docs@9",
		"expect 1 nothing at all": "has 0 of",
	} {
		if got := Play(t, 1, script).Violation; !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
}
