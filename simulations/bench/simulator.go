package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/dustin/go-humanize"
)

var simulatorTotal = regexp.MustCompile(`in all: (\d+) simulated seconds per second \(.*: (.*)\)`)

// simulatorRow runs the fixed seeds through "go test", which alone can give them simulated time. They time themselves.
func (*bench) simulatorRow(ctx context.Context) ([]line, error) {
	const simulator = "github.com/holdfast/holdfast/simulations/simulator"
	output, err := exec.CommandContext(ctx, "go", "test", simulator, "-run", "^TestSeeds$", "-count=1", "-v").CombinedOutput()
	total := simulatorTotal.FindSubmatch(output)
	if err != nil || total == nil {
		return nil, fmt.Errorf("the simulator gave no total (%v):\n%s", err, output) //nolint:errorlint // err may be nil
	}
	rate, err := strconv.ParseInt(string(total[1]), 10, 64)
	return []line{{
		work: fmt.Sprintf("simulator, %s", total[2]), ours: humanize.Comma(rate) + " s/s", peer: "real time", ratio: float64(rate), target: 1000,
	}}, err
}
