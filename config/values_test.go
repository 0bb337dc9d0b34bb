package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/config"
)

func TestDurationsReadDaysAndWeeks(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0s": 0, "250ms": 250 * time.Millisecond, "90s": 90 * time.Second, "1h30m": 90 * time.Minute,
		"1.1s": 1100 * time.Millisecond, "1.5d": 36 * time.Hour, "30d": 720 * time.Hour, "2w1d": 360 * time.Hour,
	} {
		if got, err := config.ParseDuration(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestBadDurationGetsASuggestionOnlyIfItsMeaningIsPlain(t *testing.T) {
	const general = "write a number and a unit"
	for text, want := range map[string]string{
		"30days": `did you mean "30d"?`, "1 Hour 30 mins": `did you mean "1h30m"?`, "12H": `did you mean "12h"?`, "5 m": `did you mean "5m"?`,
		"30": general, "0": general, "": general, "-1h": general, "1h30": general, "1,5h": general,
		"1M": general, "1month": general, "1y": general, "16000w": "too long",
	} {
		if _, err := config.ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestSizesReadDecimalAndBinaryUnits(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "512MB": 512e6, "10M": 10e6, "1.5GB": 1.5e9, "1.5GiB": 3 << 29, "2 gib": 2 << 30, "1TB": 1e12,
	} {
		if got, err := config.ParseSize(text); err != nil || got != want {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "0.5", "1,5GB", "1,000", "GB", "5%", "2GBs", "8EiB", "99999EB"} {
		if got, err := config.ParseSize(text); err == nil {
			t.Errorf("%q is read as %d", text, got)
		}
	}
}

func TestDatasetMayBeNamedAfterAnyReasonableDirectory(t *testing.T) {
	for _, name := range []string{"My Documents", ".config", "a@b", "linux-6.1", "写真", strings.Repeat("a", 255)} {
		if err := config.CheckDatasetName(name); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", ".", "..", "a/b", "a\nb", "\x1b[0m", "a\u0085", "\xff", strings.Repeat("é", 128)} {
		if config.CheckDatasetName(name) == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}
