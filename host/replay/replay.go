// Package replay shows what a journal's events add up to at some point, and checks
// what is kept against that.
//
// It has only the pure half of each entity, so it cannot run an effect, and it
// appends nothing. It reads a source to its end even to show an earlier point,
// so that it never answers from one that is cut or damaged.
package replay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

// Errors of a request, for errors.Is.
var (
	ErrOutOfRange = errors.New("is out of range")
	ErrNoEntity   = errors.New("no such entity")
	ErrAmbiguous  = errors.New("several entities begin so")
)

// OpenFile opens an export, or for "-" the one on standard input.
func OpenFile(path string) (events.Source, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	export, err := events.OpenExport(file.Name(), file)
	if err != nil {
		return nil, err
	}
	return export, nil
}

// Until is where a replay stops: after a position, or before the first event that is
// later than a time. The zero value is the head.
type Until struct {
	Position uint64
	Time     time.Time
}

// Past is a host as it was at one position.
type Past struct {
	Position uint64
	Time     time.Time // of the event there
	Events   uint64    // that were folded
	// Jobs is the queue, oldest first, unless an entity was asked for.
	Jobs   []projections.Summary
	Entity *Entity
}

// Fold replays a source. With a name it returns that entity, and otherwise the queue.
// A name is a stream, or a job's id, or the start of either, or "schedule/KIND DATASET".
func Fold(ctx context.Context, source events.Source, until Until, name string) (past Past, err error) {
	extent := source.Extent()
	if until.Position > extent.Head {
		return past, fmt.Errorf("position %d %w: the last is %d", until.Position, ErrOutOfRange, extent.Head)
	}
	if until.Position > 0 && until.Position < extent.Base.Position {
		return past, tooEarly("position "+strconv.FormatUint(until.Position, 10), extent)
	}
	queue, wanted, stopped := projections.NewQueue(nil), newSelection(name), false
	for event, err := range events.Checked(source) {
		if err != nil {
			return Past{}, err
		}
		const eventsPerLook = 1024
		if event.Position%eventsPerLook == 0 && ctx.Err() != nil {
			return Past{}, context.Cause(ctx)
		}
		// Within a base there is no point in time but its end.
		if stopped = stopped || event.Position >= extent.Base.Position && until.excludes(event); stopped {
			if event.Position == extent.Base.Position {
				return Past{}, tooEarly(until.Time.Format(time.RFC3339), extent)
			}
			continue
		}
		past.Position, past.Time, past.Events = event.Position, event.Time, past.Events+1
		if name == "" {
			queue.Apply(event)
		} else {
			wanted.apply(event)
		}
	}
	if name == "" {
		past.Jobs = queue.All()
		return past, nil
	}
	past.Entity, err = wanted.only(past.Position)
	return past, err
}

func (u Until) excludes(event events.Event) bool {
	return u.Position > 0 && event.Position > u.Position || !u.Time.IsZero() && event.Time.After(u.Time)
}

func tooEarly(point string, extent events.Extent) error {
	return fmt.Errorf("%s %w: the events before position %d are trimmed; replay an older export with --from",
		point, ErrOutOfRange, extent.Base.Position)
}

// A selection folds the streams that a name may mean.
type selection struct {
	name, prefix string
	exact        *Entity
	others       []*Entity // two are enough to know that the name is ambiguous
}

func newSelection(name string) *selection {
	return &selection{name: name, prefix: StreamOf(name)}
}

func (s *selection) apply(event events.Event) {
	if !strings.HasPrefix(event.Stream, s.prefix) {
		return
	}
	if event.Stream == s.prefix {
		if s.exact == nil {
			s.exact = &Entity{Stream: event.Stream}
		}
		s.exact.apply(event)
		return
	}
	if at := slices.IndexFunc(s.others, func(e *Entity) bool { return e.Stream == event.Stream }); at >= 0 {
		s.others[at].apply(event)
	} else if len(s.others) < 2 {
		s.others = append(s.others, &Entity{Stream: event.Stream})
		s.apply(event)
	}
}

func (s *selection) only(position uint64) (*Entity, error) {
	switch {
	case s.exact != nil:
		return s.exact, nil
	case len(s.others) == 0:
		return nil, fmt.Errorf(`%q: %w at position %d; "holdfast events" shows their streams`, s.name, ErrNoEntity, position)
	case len(s.others) > 1:
		return nil, fmt.Errorf("%q: %w, such as %q and %q", s.name, ErrAmbiguous, s.others[0].Stream, s.others[1].Stream)
	}
	return s.others[0], nil
}
