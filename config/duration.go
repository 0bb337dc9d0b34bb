package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Duration is a time.Duration that reads days and weeks too.
type Duration time.Duration

// UnmarshalText reads what ParseDuration does.
func (d *Duration) UnmarshalText(text []byte) error {
	duration, err := ParseDuration(string(text))
	*d = Duration(duration)
	return err
}

// MarshalText writes the duration in the largest unit that holds it exactly.
func (d Duration) MarshalText() ([]byte, error) {
	for _, unit := range slices.Backward(durationUnits) {
		if time.Duration(d)%unit.length == 0 {
			return fmt.Appendf(nil, "%d%s", time.Duration(d)/unit.length, unit.symbol), nil
		}
	}
	return fmt.Appendf(nil, "%fms", float64(d)/float64(time.Millisecond)), nil
}

// Months and years have no fixed length, so there is no unit for them.
var durationUnits = []struct {
	symbol    string
	length    time.Duration
	spellings []string // refused, but recognised in order to suggest the symbol
}{
	{"ms", time.Millisecond, []string{"msec", "millisecond"}},
	{"s", time.Second, []string{"sec", "second"}},
	{"m", time.Minute, []string{"min", "minute"}},
	{"h", time.Hour, []string{"h", "hr", "hour"}},
	{"d", 24 * time.Hour, []string{"d", "day"}},
	{"w", 7 * 24 * time.Hour, []string{"w", "wk", "week"}},
}

var (
	durationForm = regexp.MustCompile(`^(\d+(\.\d+)?(ms|[smhdw]))+$`)
	durationTerm = regexp.MustCompile(`([\d.]+) *([A-Za-z]+) *`)
)

// ParseDuration reads a length of time, such as "90s", "1h30m", "30d" or "2w".
// A day is 24 hours. A number without a unit is refused.
func ParseDuration(text string) (time.Duration, error) {
	if !durationForm.MatchString(text) {
		if meant := durationTerm.ReplaceAllStringFunc(text, abbreviate); durationForm.MatchString(meant) {
			return 0, fmt.Errorf("%q is not a duration; did you mean %q?", text, meant)
		}
		return 0, fmt.Errorf("%q is not a duration; write a number and a unit (ms, s, m, h, d or w), such as 90s, 12h or 30d", text)
	}
	var nanoseconds float64
	for _, term := range durationTerm.FindAllStringSubmatch(text, -1) {
		count, _ := strconv.ParseFloat(term[1], 64) // of the right form, and infinite if too large
		for _, unit := range durationUnits {
			if unit.symbol == term[2] {
				nanoseconds += count * float64(unit.length)
			}
		}
	}
	if nanoseconds >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is too long; the limit is 292 years", text)
	}
	return time.Duration(math.Round(nanoseconds)), nil
}

// abbreviate turns a term such as "30 Days" into "30d".
func abbreviate(term string) string {
	parts := durationTerm.FindStringSubmatch(term)
	count, word := parts[1], parts[2]
	for _, unit := range durationUnits {
		if slices.Contains(unit.spellings, strings.TrimSuffix(strings.ToLower(word), "s")) {
			return count + unit.symbol
		}
	}
	return count + word
}
