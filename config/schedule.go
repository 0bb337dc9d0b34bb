package config

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a minimal server has no zone files

	"github.com/robfig/cron/v3"
)

// Schedule is five cron fields, a name such as "@daily", "@every 10m", "on-change" with or without a least
// interval, or Never.
type Schedule string

// Never is the schedule of what runs only when somebody asks.
const Never Schedule = "never"

const (
	onChange = "on-change"
	// onChangeInterval is the least time between two runs, unless the schedule names another.
	onChangeInterval = 10 * time.Second

	intervalMin = time.Second
	everyHour   = 1<<24 - 1
	// clockShiftMax is more than clocks are ever put forward or back for the season.
	clockShiftMax = 3 * time.Hour
)

// UnmarshalText accepts only a schedule that will run.
func (s *Schedule) UnmarshalText(text []byte) error {
	*s = Schedule(strings.Join(strings.Fields(string(text)), " "))
	if *s == Never || *s == onChange {
		return nil
	}
	if length, isInterval := s.length(); isInterval {
		interval, err := ParseDuration(length)
		if err == nil && interval < intervalMin {
			return fmt.Errorf("%q is too often; the shortest interval is %v", text, intervalMin)
		}
		return err
	}
	names := []string{"@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually", onChange, string(Never)}
	if !strings.Contains(string(*s), " ") {
		return checkOneOf(string(*s), names...)
	}
	if strings.Contains(string(*s), "=") {
		return fmt.Errorf("%q names a zone; use the key time_zone for that", text)
	}
	fields, err := s.fields()
	if err != nil {
		return fmt.Errorf(`%q is not a schedule (%w); write minute, hour, day, month and weekday, as in "30 2 * * *", or "@every 10m"`, text, err)
	}
	if fields.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return fmt.Errorf("%q is a date that never comes", text)
	}
	return nil
}

func (s Schedule) fields() (*cron.SpecSchedule, error) {
	words := strings.Fields(string(s))
	if len(words) == 5 {
		words[4] = sundayAsZero(words[4])
	}
	parsed, err := cron.ParseStandard(strings.Join(words, " "))
	if fields, isFields := parsed.(*cron.SpecSchedule); isFields || err != nil {
		return fields, err
	}
	return nil, fmt.Errorf("%q is an interval", s)
}

// sundayAsZero rewrites the 7 that crontabs use for Sunday, which the parser refuses.
func sundayAsZero(weekdays string) string {
	items := strings.Split(weekdays, ",")
	for i, item := range items {
		if first, toSunday := strings.CutSuffix(item, "-7"); toSunday {
			items[i] = first + "-6,0"
		} else if item == "7" {
			items[i] = "0"
		}
	}
	return strings.Join(items, ",")
}

// IsOnChange says that the schedule runs when its dataset has changed, and at most once in its Interval.
func (s Schedule) IsOnChange() bool { return strings.HasPrefix(string(s), onChange) }

func (s Schedule) length() (text string, isInterval bool) {
	word, text, hasLength := strings.Cut(string(s), " ")
	return text, hasLength && (word == "@every" || word == onChange)
}

// Interval returns the length of an "@every" or "on-change" schedule, and 0 for any other.
func (s Schedule) Interval() time.Duration {
	length, isInterval := s.length()
	if s == onChange {
		return onChangeInterval
	} else if !isInterval {
		return 0
	}
	interval, _ := ParseDuration(length)
	return interval
}

// Next returns the first slot after a time, or the zero time if there is none.
//
// A schedule for particular hours follows the clock on the wall: when that is put
// back, a time that comes twice runs once, and when it is put forward, a time
// that is skipped runs an hour off. One for every hour follows the hours that pass.
func (s Schedule) Next(after time.Time, zone Zone) time.Time {
	if interval := s.Interval(); interval > 0 {
		return after.Add(interval)
	}
	fields, err := s.fields()
	if err != nil {
		return time.Time{}
	}
	location := zone.Location()
	if fields.Hour&everyHour == everyHour {
		fields.Location = location
		return fields.Next(after)
	}
	fields.Location = time.UTC
	for wall := sameWallClock(after.In(location), time.UTC).Add(-clockShiftMax); ; {
		if wall = fields.Next(wall); wall.IsZero() {
			return wall
		}
		if slot := sameWallClock(wall, location); slot.After(after) {
			return slot
		}
	}
}

func sameWallClock(t time.Time, in *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, in)
}

// Zone is the name of a time zone, such as "Europe/Berlin".
type Zone string

// LocalZone is the machine's.
const LocalZone Zone = "Local"

// UnmarshalText accepts only a zone that exists.
func (z *Zone) UnmarshalText(text []byte) error {
	*z = Zone(text)
	if _, err := time.LoadLocation(string(text)); err != nil {
		return fmt.Errorf(`%q is not a time zone; write one such as "Europe/Berlin", "UTC" or "Local"`, text)
	}
	return nil
}

// Location returns the zone, or the machine's for one that does not exist.
func (z Zone) Location() *time.Location {
	if location, err := time.LoadLocation(string(z)); err == nil && z != "" {
		return location
	}
	return time.Local
}
