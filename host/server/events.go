package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/replay"
)

var eventSchema = &huma.Schema{
	Type: huma.TypeObject, Required: []string{"position", "stream", "type"},
	Description: "An event. Without a filter the lines are an export, and the first says where it ends.",
	Properties: map[string]*huma.Schema{
		"position": {Type: huma.TypeInteger}, "stream": api.Bytes("").Schema(nil), "type": {Type: huma.TypeString}, "data": {Type: huma.TypeObject},
	},
}

// newsWaitMax bounds a wait for events, so that a follower shows its credentials again and again.
const newsWaitMax = 10 * time.Second

type journalQuery struct {
	Wait  bool   `query:"wait" doc:"Has a daemon wait, up to 10 s, for an event after the position."`
	After uint64 `query:"after"`
}

func (s *Server) describeJournal(ctx context.Context, in *journalQuery) (api.Journal, error) {
	// Any other host is there only for as long as its command takes.
	if in.Wait && s.Process.Describe().Daemon {
		select {
		case <-s.Journal.Advanced(in.After):
		case <-time.After(newsWaitMax):
		case <-ctx.Done():
		}
	}
	view, err := s.Journal.View()
	if err != nil {
		return api.Journal{}, err
	}
	extent := view.Extent()
	return api.Journal{ID: extent.Journal.String(), Base: extent.Base.Position, Head: extent.Head, Events: extent.Count()}, view.Close()
}

func (s *Server) listEvents(ctx context.Context, in *api.EventFilter, out *stream) error {
	if reflect.ValueOf(*in).IsZero() {
		view, err := s.Journal.View()
		if err != nil {
			return err
		}
		return errors.Join(events.WriteExport(out, view), view.Close())
	}
	types, err := typesNamed(in.Types)
	if err != nil {
		return invalid(err)
	}
	stream := strings.TrimSuffix(in.Stream, "/")
	if strings.Contains(stream, "/") {
		stream = replay.StreamOf(stream)
	}
	for event, err := range s.Journal.Read(in.After) {
		switch {
		case errors.Is(err, events.ErrTrimmed):
			return statusError{err, http.StatusGone}
		case err != nil:
			return err
		case in.Through > 0 && event.Position > in.Through:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case len(types) > 0 && !types[event.Payload.Type()]:
		case stream != "" && !isOrBegins(event.Stream, stream, "/"):
		case in.Job != "" && !strings.HasPrefix(event.Stream, events.JobStreamPrefix+in.Job):
		case !in.Since.IsZero() && event.Time.Before(in.Since), !in.Until.IsZero() && event.Time.After(in.Until):
		default:
			if _, err := out.Write(append(events.EncodeJSON(event), '\n')); err != nil {
				return err
			}
		}
	}
	return nil
}

func isOrBegins(name, start, separator string) bool {
	rest, begins := strings.CutPrefix(name, start)
	return begins && (rest == "" || strings.HasPrefix(rest, separator))
}

func typesNamed(names []string) (map[events.Type]bool, error) {
	selected := map[events.Type]bool{}
	for _, name := range names {
		known := false
		for _, kind := range events.Types() {
			if isOrBegins(kind.String(), name, ".") {
				selected[kind], known = true, true
			}
		}
		if !known {
			return nil, fmt.Errorf("there is no type of event %.80q; the types are %v", name, events.Types())
		}
	}
	return selected, nil
}
