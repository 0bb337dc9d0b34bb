package server

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/host/api"
)

// route is "METHOD /path", its group in the OpenAPI document, and what it does.
type route struct{ pattern, group, summary string }

func (r route) operation() huma.Operation {
	method, path, _ := strings.Cut(r.pattern, " ")
	id := strings.ReplaceAll(strings.ToLower(r.summary), " ", "-")
	return huma.Operation{OperationID: id, Method: method, Path: path, Tags: []string{r.group}, Summary: r.summary}
}

// body is a request or reply that is only a JSON body.
type body[T any] struct{ Body T }

// answer adds a route that replies with one JSON value.
func answer[In, Out any](routes huma.API, r route, handle func(context.Context, *In) (Out, error)) {
	huma.Register(routes, r.operation(), func(ctx context.Context, in *In) (*body[Out], error) {
		out, err := handle(entity.WithCaller(ctx, callerOf(ctx)), in)
		if err != nil {
			return nil, problem(err)
		}
		return &body[Out]{out}, nil
	})
}

// lines is a reply of one JSON value a line.
type lines[T any] struct {
	*stream
	encoder *json.Encoder
}

func (l lines[T]) send(value T) error { return l.encoder.Encode(value) }

// sendNow is for what the client is waiting to see.
func (l lines[T]) sendNow(value T) error {
	if err := l.send(value); err != nil {
		return err
	}
	return l.flush()
}

// answerLines adds a route that replies with JSON Lines.
func answerLines[In, Item any](routes huma.API, r route, handle func(context.Context, *In, lines[Item]) error) {
	schema := routes.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Item](), true, "")
	answerStream(routes, r, "application/x-ndjson", schema, func(ctx context.Context, in *In, out *stream) error {
		return handle(ctx, in, lines[Item]{out, json.NewEncoder(out)})
	})
}

// answerStream adds a route whose reply is written as it is made.
func answerStream[In any](routes huma.API, r route, mediaType string, schema *huma.Schema, handle func(context.Context, *In, *stream) error) {
	operation := r.operation()
	operation.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{mediaType: {Schema: schema}}}}
	huma.Register(routes, operation, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(exchange huma.Context) {
			request, reply := humago.Unwrap(exchange)
			out := &stream{wire: wire{reply: reply}}
			out.Writer = bufio.NewWriterSize(&out.wire, 64<<10)
			reply.Header().Set("Content-Type", mediaType)
			out.finish(request, handle(ctx, in, out))
		}}, nil
	})
}

// stream is a reply that is written as it is made.
type stream struct {
	*bufio.Writer
	wire wire
	// incomplete says what had to be left out.
	incomplete string
}

// wire notes whether the reply has begun: until then an error can still have its own status.
type wire struct {
	reply http.ResponseWriter
	begun bool
}

func (w *wire) Write(data []byte) (int, error) {
	if !w.begun {
		w.begun = true
		w.reply.Header().Set("Trailer", api.TrailerError+", "+api.TrailerIncomplete)
	}
	return w.reply.Write(data)
}

func (s *stream) flush() error {
	if err := s.Flush(); err != nil {
		return err
	}
	return http.NewResponseController(s.wire.reply).Flush()
}

// trailerBytesMax keeps trailers within what HTTP clients accept, even when every byte is escaped.
const trailerBytesMax = 1000

func (s *stream) finish(request *http.Request, err error) {
	reply := s.wire.reply
	if err != nil && !s.wire.begun && s.Buffered() == 0 {
		failure := problem(err)
		reply.Header().Set("Content-Type", "application/problem+json")
		reply.WriteHeader(failure.GetStatus())
		_ = json.NewEncoder(reply).Encode(failure) // the client has gone
		return
	}
	_ = s.Flush() // likewise
	trailer := func(name, text string) {
		reply.Header().Set(name, url.PathEscape(text[:min(len(text), trailerBytesMax)]))
	}
	switch {
	case err != nil && request.Header.Get("TE") != "trailers":
		panic(http.ErrAbortHandler)
	case err != nil:
		failure := problem(err)
		trailer(api.TrailerError, strconv.Itoa(failure.GetStatus())+" "+failure.Error())
	case s.incomplete != "":
		trailer(api.TrailerIncomplete, s.incomplete)
	}
}

// Paging is the query of a list. It is exported because huma reads only exported fields.
type Paging struct {
	After string `query:"after" doc:"The \"next\" of the page before."`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"1000"`
}
