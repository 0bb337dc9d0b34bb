package retention

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

var noon = time.Date(2027, 3, 10, 12, 0, 0, 0, time.UTC) // a Wednesday

func series(first time.Time, step time.Duration, count int) (times []time.Time) {
	for i := range count {
		times = append(times, first.Add(time.Duration(i)*step))
	}
	return times
}

func afterNoon(offsets ...time.Duration) (times []time.Time) {
	for _, offset := range offsets {
		times = append(times, noon.Add(offset))
	}
	return times
}

func numbered(times []time.Time) (candidates []Candidate) {
	for i, taken := range times {
		candidates = append(candidates, Candidate{Number: uint64(i + 1), Time: taken})
	}
	return candidates
}

func survivors(p Policy, candidates []Candidate, zone *time.Location) (kept []Candidate, numbers []uint64) {
	for i, decision := range p.Decide(candidates, zone) {
		if decision.Keep {
			kept, numbers = append(kept, candidates[i]), append(numbers, decision.Number)
		}
	}
	return kept, numbers
}

func TestWhichSnapshotsStay(t *testing.T) {
	// Berlin's clocks go forward at 01:00 UTC on the first of these days, and back at 01:00 UTC on the second.
	spring, autumn := time.Date(2027, 3, 28, 0, 0, 0, 0, time.UTC), time.Date(2027, 10, 31, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		policy Policy
		zone   string
		times  []time.Time
		want   []uint64
	}{
		"none to decide about": {Policy{Last: 1}, "UTC", nil, nil},
		"no rule keeps all":    {Policy{}, "UTC", series(noon, year, 3), []uint64{1, 2, 3}},
		"last":                 {Policy{Last: 2}, "UTC", series(noon, 0, 4), []uint64{3, 4}},
		"hourly":               {Policy{Hourly: 2}, "UTC", series(noon, 20*time.Minute, 8), []uint64{6, 8}},
		"daily":                {Policy{Daily: 3}, "UTC", series(noon, 6*time.Hour, 11), []uint64{6, 10, 11}},
		"weeks end on Sunday":  {Policy{Weekly: 3}, "UTC", series(noon, day, 14), []uint64{5, 12, 14}},
		"monthly":              {Policy{Monthly: 3}, "UTC", series(noon, day, 60), []uint64{22, 52, 60}},
		"yearly":               {Policy{Yearly: 2}, "UTC", series(noon, 200*day, 6), []uint64{4, 6}},
		"within":               {Policy{Within: 2 * day}, "UTC", series(noon, day, 6), []uint64{4, 5, 6}},
		"rules overlap":        {Policy{Last: 2, Daily: 2, Weekly: 2}, "UTC", series(noon, day, 8), []uint64{5, 7, 8}},
		"a week spans New Year": {
			Policy{Weekly: 2}, "UTC", series(time.Date(2026, 12, 27, 0, 0, 0, 0, time.UTC), day, 8), []uint64{1, 8},
		},
		"14 dailies, 60 days off, one backup": {
			Policy{Daily: 14}, "UTC", append(series(noon, day, 14), noon.Add(74*day)), []uint64{2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
		},
		"a day in UTC":   {Policy{Daily: 2}, "UTC", series(noon, time.Hour, 6), []uint64{6}},
		"two in Tokyo":   {Policy{Daily: 2}, "Asia/Tokyo", series(noon, time.Hour, 6), []uint64{3, 6}},
		"India's hours":  {Policy{Hourly: 2}, "Asia/Kolkata", series(noon, 15*time.Minute, 4), []uint64{2, 4}},
		"a 23-hour day":  {Policy{Daily: 3}, "Europe/Berlin", series(spring.Add(-2*time.Hour), time.Hour, 25), []uint64{1, 24, 25}},
		"a 25-hour day":  {Policy{Daily: 3}, "Europe/Berlin", series(autumn.Add(-3*time.Hour), time.Hour, 27), []uint64{1, 26, 27}},
		"an hour, twice": {Policy{Hourly: 3}, "Europe/Berlin", series(autumn, 30*time.Minute, 6), []uint64{2, 4, 6}},

		"19 years ahead":               {Policy{Within: 7 * day}, "UTC", afterNoon(0, day, 19*year), []uint64{1, 2, 3}},
		"19 years ahead and back":      {Policy{Within: 7 * day}, "UTC", afterNoon(0, day, 19*year, 2*day), []uint64{1, 2, 3, 4}},
		"19 years behind and back":     {Policy{Within: 7 * day}, "UTC", afterNoon(0, day, -19*year, 2*day), []uint64{1, 2, 3, 4}},
		"months behind and back":       {Policy{Within: 7 * day}, "UTC", afterNoon(0, day, -200*day, 2*day), []uint64{1, 2, 4}},
		"the future ages out":          {Policy{Within: 2 * day}, "UTC", afterNoon(19*year, 0, 2*day, 4*day), []uint64{3, 4}},
		"the future is not the newest": {Policy{Last: 1, Daily: 2}, "UTC", afterNoon(0, 19*year, day, 2*day), []uint64{3, 4}},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		if _, got := survivors(c.policy, numbered(c.times), zone); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v stay, want %v", name, got, c.want)
		}
	}
}

func TestEachDecisionHasItsReasons(t *testing.T) {
	candidates := numbered(series(noon, day, 5))
	candidates[1].Protected = "held"
	candidates[4] = Candidate{Number: 5, Unreadable: true}
	want := []Decision{
		{1, false, "no rule keeps it"}, {2, true, "held"}, {3, true, "daily"}, {4, true, "newest, last, daily"}, {5, true, "its record is damaged"},
	}
	if got := (Policy{Last: 1, Daily: 2}).Decide(candidates, time.UTC); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Pruning again removes nothing, so backups that fail push nothing out however many there are.
func TestPruningAfterEveryBackupKeepsWhatPruningOnceWould(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		few := func() int { return random.IntN(4) }
		policy := Policy{few(), few(), few(), few(), few(), few(), time.Duration(few()) * day, false}
		var all, kept []Candidate
		for now := noon; len(all) < 60; now = now.Add(time.Minute << random.IntN(18)) {
			all = append(all, Candidate{Number: uint64(len(all) + 1), Time: now})
			kept, _ = survivors(policy, append(kept, all[len(all)-1]), time.UTC)
		}
		_, want := survivors(policy, all, time.UTC)
		_, got := survivors(policy, kept, time.UTC)
		if len(got) != len(kept) || slices.ContainsFunc(want, func(number uint64) bool { return !slices.Contains(got, number) }) {
			t.Fatalf("seed %d, %+v: %v stay of %d, want at least %v", seed, policy, got, len(kept), want)
		}
	}
}
