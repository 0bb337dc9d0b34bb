package projections

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"
)

// A Difference is where something that is kept departs from a fresh fold.
type Difference struct {
	Subject string // such as "job 01ab" or "user alice"
	Field   string // empty if one side lacks the subject
	Live    string
	Folded  string
}

// Compare returns the exported fields in which two structs differ.
func Compare[T any](subject string, live, folded T) []Difference {
	return compareValues(subject, "", reflect.ValueOf(live), reflect.ValueOf(folded))
}

func compareValues(subject, path string, live, folded reflect.Value) (found []Difference) {
	if _, isTime := live.Interface().(time.Time); !isTime && live.Kind() == reflect.Struct {
		for field, value := range live.Fields() {
			name := field.Name
			if path != "" {
				name = path + "." + name
			}
			if field.IsExported() {
				found = append(found, compareValues(subject, name, value, folded.FieldByIndex(field.Index))...)
			}
		}
		return found
	}
	// As text, a time is the same in any zone, and no list is the same as an empty one.
	if a, b := textOf(live), textOf(folded); a != b {
		return []Difference{{subject, path, a, b}}
	}
	return nil
}

func textOf(value reflect.Value) string {
	switch v := value.Interface().(type) {
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case []byte, []string:
		return fmt.Sprintf("%q", v)
	default:
		return fmt.Sprint(v)
	}
}

// compareMaps names each subject by a noun and its key.
func compareMaps[K comparable, V any](noun string, live, folded map[K]V) (found []Difference) {
	for key, value := range live {
		if other, both := folded[key]; !both {
			found = append(found, Difference{Subject: fmt.Sprint(noun, " ", key), Live: "present", Folded: "absent"})
		} else if !reflect.DeepEqual(value, other) {
			found = append(found, Compare(fmt.Sprint(noun, " ", key), value, other)...)
		}
	}
	for key := range folded {
		if _, both := live[key]; !both {
			found = append(found, Difference{Subject: fmt.Sprint(noun, " ", key), Live: "absent", Folded: "present"})
		}
	}
	slices.SortStableFunc(found, func(a, b Difference) int { return cmp.Compare(a.Subject, b.Subject) })
	return found
}

// Contents are a copy of all that a queue knows.
type Contents struct {
	Position uint64
	jobs     map[string]Summary
	streaks  map[Subject]Streak
}

// Contents returns a copy of the queue. It shows no job as running, since no
// event says whether one is.
func (q *Queue) Contents() Contents {
	contents := Contents{Position: q.position, jobs: make(map[string]Summary, len(q.jobs)), streaks: maps.Clone(q.streaks)}
	for _, job := range q.jobs {
		summary := *job
		summary.MarkInterrupted()
		contents.jobs[job.ID] = summary
	}
	return contents
}

// Differences compares a live queue with a fresh fold up to the same position.
func (c Contents) Differences(folded Contents) []Difference {
	return append(compareMaps("job", c.jobs, folded.jobs), compareMaps("streak", c.streaks, folded.streaks)...)
}

// Differences compares live access with a fresh fold.
func (a *Access) Differences(folded *Access) []Difference {
	return slices.Concat(compareMaps("user", a.Users, folded.Users), compareMaps("role", a.Roles, folded.Roles), compareMaps("token", a.Tokens, folded.Tokens))
}

// Differences compares a live repository with a fresh fold.
func (r *Repository) Differences(folded *Repository) []Difference {
	return append(compareMaps("profile", r.Profiles, folded.Profiles), compareMaps("dataset", r.Datasets, folded.Datasets)...)
}
