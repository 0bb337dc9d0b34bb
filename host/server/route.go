package server

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
)

// route is a group in the OpenAPI document, "METHOD /path", what it does, and who may.
type route struct {
	group, pattern, summary string
	need                    need
}

// router adds routes to a server.
type router struct {
	server *Server
	api    huma.API
}

func (r router) operation(added route) huma.Operation {
	method, path, _ := strings.Cut(added.pattern, " ")
	operation := huma.Operation{
		OperationID: strings.ReplaceAll(strings.ToLower(added.summary), " ", "-"),
		Method:      method, Path: path, Tags: []string{added.group}, Summary: added.summary,
		Middlewares: huma.Middlewares{r.server.gate(added.need)},
		// The gate has read the body, within its limits.
		MaxBodyBytes: -1, BodyReadTimeout: -1,
	}
	if !added.need.public {
		operation.Security = []map[string][]string{{securityScheme: {}}}
	}
	if added.need.permission != "" {
		operation.Description = fmt.Sprintf("Takes the permission %q.", added.need.permission)
	}
	return operation
}

// schemaName tells the types of the configuration from those of the API that have the same names.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.PkgPath() == reflect.TypeFor[config.Dataset]().PkgPath() {
		return t.Name() + "Definition"
	}
	return huma.DefaultSchemaNamer(t, hint)
}

// none is a request without parameters.
type none = struct{}

// body is a request or reply that is only a JSON body.
type body[T any] struct{ Body T }

// answer adds a route that replies with one JSON value.
func answer[In, Out any](routes router, r route, handle func(context.Context, *In) (Out, error)) {
	huma.Register(routes.api, routes.operation(r), func(ctx context.Context, in *In) (*body[Out], error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, huma.ErrorWithHeaders(problem(err), adviceFor(err))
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
func answerLines[In, Item any](routes router, r route, handle func(context.Context, *In, lines[Item]) error) {
	schema := routes.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Item](), true, "")
	answerStream(routes, r, "application/x-ndjson", schema, func(ctx context.Context, in *In, out *stream) error {
		return handle(ctx, in, lines[Item]{out, json.NewEncoder(out)})
	})
}

// answerStream adds a route whose reply is written as it is made.
func answerStream[In any](routes router, r route, mediaType string, schema *huma.Schema, handle func(context.Context, *In, *stream) error) {
	operation := routes.operation(r)
	operation.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{mediaType: {Schema: schema}}}}
	huma.Register(routes.api, operation, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(exchange huma.Context) {
			request, reply := humago.Unwrap(exchange)
			out := &stream{wire: wire{reply: reply, remote: !callerOf(ctx).Local}}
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
	reply  http.ResponseWriter
	begun  bool
	remote bool
}

// stallMax is how long a remote client may leave a reply unread. While it does, no space can be reclaimed.
const stallMax = 5 * time.Minute

func (w *wire) Write(data []byte) (int, error) {
	if !w.begun {
		w.begun = true
		w.reply.Header().Set("Trailer", api.TrailerError+", "+api.TrailerIncomplete)
	}
	if w.remote {
		_ = http.NewResponseController(w.reply).SetWriteDeadline(time.Now().Add(stallMax)) // every connection here supports it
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
		writeProblem(reply, err)
		return
	}
	_ = s.Flush() // the client has gone
	_ = http.NewResponseController(reply).SetWriteDeadline(time.Time{})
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

func notAPage(after string) error {
	return invalid(fmt.Errorf("%.80q is not the start of a page", after))
}

// pageOf cuts a page out of a list that is in the order of its keys.
func pageOf[T any](all []T, key func(T) string, in Paging) api.Page[T] {
	page := api.Page[T]{Items: []T{}}
	for _, item := range all {
		if in.After != "" && key(item) <= in.After {
			continue
		}
		if len(page.Items) == in.Limit {
			page.Next = key(page.Items[in.Limit-1])
			break
		}
		page.Items = append(page.Items, item)
	}
	return page
}
