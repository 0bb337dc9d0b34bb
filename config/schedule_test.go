package config

import (
	"slices"
	"strings"
	"testing"
	"time"
)

const slotLayout = "2006-01-02 15:04 -07"

var slotCases = []struct {
	schedule string
	zone     Zone
	times    []string // a moment, and the slots that follow it
}{
	{"@every 1d12h", "UTC", []string{"2027-03-10 12:07 +00", "2027-03-12 00:07 +00"}},
	{"@daily", "Asia/Tokyo", []string{"2027-03-10 00:00 +09", "2027-03-11 00:00 +09"}},
	{"@monthly", "UTC", []string{"2027-01-31 00:00 +00", "2027-02-01 00:00 +00", "2027-03-01 00:00 +00"}},
	{"0 0 29 2 *", "UTC", []string{"2027-01-01 00:00 +00", "2028-02-29 00:00 +00", "2032-02-29 00:00 +00"}},
	{"0 1 * * 7", "UTC", []string{"2027-03-10 00:00 +00", "2027-03-14 01:00 +00", "2027-03-21 01:00 +00"}},
	{"0 1 * * 6-7", "UTC", []string{"2027-03-10 00:00 +00", "2027-03-13 01:00 +00", "2027-03-14 01:00 +00", "2027-03-20 01:00 +00"}},
	{"0 1 * * mon,7", "UTC", []string{"2027-03-10 00:00 +00", "2027-03-14 01:00 +00", "2027-03-15 01:00 +00"}},
	// The clocks go forward.
	{"30 2 * * *", "Europe/Berlin", []string{"2027-03-27 12:00 +01", "2027-03-28 03:30 +02", "2027-03-29 02:30 +02"}},
	{"30 2 * * *", "America/New_York", []string{"2027-03-13 12:00 -05", "2027-03-14 01:30 -05", "2027-03-15 02:30 -04"}},
	{"@hourly", "Europe/Berlin", []string{"2027-03-28 00:30 +01", "2027-03-28 01:00 +01", "2027-03-28 03:00 +02"}},
	{"@daily", "America/Santiago", []string{"2027-09-04 12:00 -04", "2027-09-04 23:00 -04", "2027-09-06 00:00 -03"}},
	// The clocks go back.
	{"30 2 * * *", "Europe/Berlin", []string{"2027-10-30 12:00 +02", "2027-10-31 02:30 +01", "2027-11-01 02:30 +01"}},
	{"30 1 * * *", "America/New_York", []string{"2027-11-06 12:00 -04", "2027-11-07 01:30 -04", "2027-11-08 01:30 -05"}},
	{"@hourly", "Europe/Berlin", []string{"2027-10-31 01:30 +02", "2027-10-31 02:00 +02", "2027-10-31 02:00 +01", "2027-10-31 03:00 +01"}},
}

func TestEachSlotComesOnce(t *testing.T) {
	for _, c := range slotCases {
		var schedule Schedule
		if err := schedule.UnmarshalText([]byte(c.schedule)); err != nil {
			t.Fatal(err)
		}
		at, err := time.Parse(slotLayout, c.times[0])
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for range c.times[1:] {
			at = schedule.Next(at, c.zone)
			got = append(got, at.In(c.zone.Location()).Format(slotLayout))
		}
		if !slices.Equal(got, c.times[1:]) {
			t.Errorf("%q in %s: %q, want %q", c.schedule, c.zone, got, c.times[1:])
		}
	}
	if slot := Never.Next(time.Now(), "UTC"); !slot.IsZero() {
		t.Errorf("never came at %v", slot)
	}
}

var badSchedules = map[string]string{
	"onchange":         `did you mean "on-change"`,
	"on-change 10ms":   "too often",
	"daily":            `did you mean "@daily"`,
	"@reboot":          "unknown value",
	"@every 10":        "is not a duration",
	"@every 0s":        "is too often",
	"* * * *":          "is not a schedule",
	"0 0 2 * * *":      "is not a schedule",
	"60 * * * *":       "is not a schedule",
	"0 0 * * 8":        "is not a schedule",
	"*/0 * * * *":      "is not a schedule",
	"0 0 30 2 *":       "never comes",
	", * * * *":        "never comes",
	"TZ=UTC 0 0 * * *": "use the key time_zone",
}

func TestABadScheduleIsRefusedWithItsCause(t *testing.T) {
	for text, want := range badSchedules {
		if err := new(Schedule).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func FuzzAnAcceptedScheduleHasANextSlot(f *testing.F) {
	for _, c := range slotCases {
		f.Add(c.schedule, uint32(1_806_195_600))
	}
	for text := range badSchedules {
		f.Add(text, uint32(0))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		var schedule Schedule
		if schedule.UnmarshalText([]byte(text)) != nil || schedule == Never {
			return
		}
		// Before 2096, from where the next 29th of February is further off than the parser looks.
		if now := time.Unix(int64(seconds%3_900_000_000), 0); !schedule.Next(now, "Europe/Berlin").After(now) {
			t.Errorf("%q has no slot after %v", text, now)
		}
	})
}
