package esdbdouble

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/shared"
	api "github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/holdfast/holdfast/bridge/eventstore"
)

// service is a node's event_store.client.streams.Streams. It answers Unimplemented to what Holdfast does not use.
type service struct {
	api.UnimplementedStreamsServer
	node *Node
}

// exception is an error as the server sends them: a status, with its name and details in the trailers.
func exception(ctx context.Context, code codes.Code, message, name string, details ...string) error {
	if err := grpc.SetTrailer(ctx, metadata.Pairs(append(details, "exception", name)...)); err != nil {
		return err
	}
	return status.Error(code, message)
}

func deleted(ctx context.Context, name string) error {
	return exception(ctx, codes.FailedPrecondition, "Event stream '"+name+"' is deleted.", "stream-deleted", "stream-name", name)
}

func (s service) admit(ctx context.Context) error {
	options := s.node.options
	given := metadata.ValueFromIncomingContext(ctx, "authorization")
	switch {
	case options.Password != "" && len(given) == 0:
		return exception(ctx, codes.PermissionDenied, "Access Denied", "access-denied")
	case options.Password != "" && given[0] != "Basic "+base64.StdEncoding.EncodeToString([]byte(User+":"+options.Password)):
		return status.Error(codes.Unauthenticated, "Unauthenticated")
	case options.Leader != nil && slices.Contains(metadata.ValueFromIncomingContext(ctx, "requires-leader"), "true"):
		leader := options.Leader.address
		return exception(ctx, codes.NotFound, "Leader info available", "not-leader",
			"leader-endpoint-host", leader.IP.String(), "leader-endpoint-port", strconv.Itoa(leader.Port))
	default:
		return nil
	}
}

func (s service) Append(call api.Streams_AppendServer) error {
	ctx := call.Context()
	if err := s.admit(ctx); err != nil {
		return err
	}
	first, err := call.Recv()
	if err != nil {
		return err
	}
	name, at := string(first.GetOptions().GetStreamIdentifier().GetStreamName()), uint64(0)
	switch expected := first.GetOptions().GetExpectedStreamRevision().(type) {
	case *api.AppendReq_Options_NoStream:
	case *api.AppendReq_Options_Revision:
		at = expected.Revision + 1
	default:
		return status.Error(codes.Unimplemented, "the double takes only appends that expect a revision, or no stream")
	}
	records, err := receiveRecords(call)
	if err != nil {
		return err
	}
	fault := s.node.faultFor(records)
	if fault == Reject {
		return status.Error(codes.Unavailable, "Server Is Too Busy")
	}
	last, err := s.node.Append(ctx, name, at, records)
	switch {
	case fault == Stall:
		<-ctx.Done()
		return ctx.Err()
	case fault == LoseReply:
		return status.Error(codes.Aborted, "Operation timed out")
	case errors.Is(err, errTombstoned):
		return deleted(ctx, name)
	case err != nil:
		return call.SendAndClose(s.conflict(name, at))
	}
	return call.SendAndClose(&api.AppendResp{Result: &api.AppendResp_Success_{Success: &api.AppendResp_Success{
		CurrentRevisionOption: &api.AppendResp_Success_CurrentRevision{CurrentRevision: last},
		PositionOption:        &api.AppendResp_Success_Position{Position: &api.AppendResp_Position{CommitPosition: last, PreparePosition: last}},
	}}})
}

// receiveRecords breaks off at the limit, while the client may still be sending.
func receiveRecords(call api.Streams_AppendServer) (records []eventstore.Record, _ error) {
	for sizeBytes := 0; ; {
		request, err := call.Recv()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		proposed := request.GetProposedMessage()
		bits := proposed.GetId().GetStructured()
		id, err := esdb.ParseUUIDFromInt64(bits.GetMostSignificantBits(), bits.GetLeastSignificantBits())
		if err != nil || proposed.GetMetadata()["type"] == "" || proposed.GetMetadata()["content-type"] == "" {
			return nil, exception(call.Context(), codes.InvalidArgument, "Required Metadata Property is missing", "missing-required-metadata-property")
		}
		records = append(records, eventstore.Record{ID: id, Type: proposed.Metadata["type"], Data: proposed.Data, Metadata: proposed.CustomMetadata})
		if sizeBytes += sizeOf(records[len(records)-1:]); sizeBytes > appendBytesMax {
			limit := strconv.Itoa(appendBytesMax)
			return nil, exception(call.Context(), codes.InvalidArgument, "Maximum Append Size of "+limit+" Exceeded.",
				"maximum-append-size-exceeded", "maximum-append-size", limit)
		}
	}
}

// conflict is an answer, not an error.
func (s service) conflict(name string, at uint64) *api.AppendResp {
	wrong := &api.AppendResp_WrongExpectedVersion{
		CurrentRevisionOption:  &api.AppendResp_WrongExpectedVersion_CurrentNoStream{CurrentNoStream: &shared.Empty{}},
		ExpectedRevisionOption: &api.AppendResp_WrongExpectedVersion_ExpectedNoStream{ExpectedNoStream: &shared.Empty{}},
	}
	if at > 0 {
		wrong.ExpectedRevisionOption = &api.AppendResp_WrongExpectedVersion_ExpectedRevision{ExpectedRevision: at - 1}
	}
	s.node.with(name, func(in *stream) {
		if in.exists() {
			wrong.CurrentRevisionOption = &api.AppendResp_WrongExpectedVersion_CurrentRevision{CurrentRevision: in.length() - 1}
		}
	})
	return &api.AppendResp{Result: &api.AppendResp_WrongExpectedVersion_{WrongExpectedVersion: wrong}}
}

func (s service) Read(request *api.ReadReq, call api.Streams_ReadServer) error {
	if err := s.admit(call.Context()); err != nil {
		return err
	}
	options := request.GetOptions()
	from, backwards := options.GetStream(), options.GetReadDirection() == api.ReadReq_Options_Backwards
	_, fromEnd := from.GetRevisionOption().(*api.ReadReq_Options_StreamOptions_End)
	if from == nil || options.GetSubscription() != nil || backwards != fromEnd {
		return status.Error(codes.Unimplemented, "the double reads one stream, forwards from a revision or backwards from its end")
	}
	name := from.GetStreamIdentifier()
	records, exists, err := s.node.view(string(name.GetStreamName()))
	switch {
	case err != nil:
		return deleted(call.Context(), string(name.GetStreamName()))
	case !exists:
		return call.Send(&api.ReadResp{Content: &api.ReadResp_StreamNotFound_{StreamNotFound: &api.ReadResp_StreamNotFound{StreamIdentifier: name}}})
	case backwards:
		records = slices.Clone(records[uint64(len(records))-min(options.GetCount(), uint64(len(records))):])
		slices.Reverse(records)
	default:
		records = forwards(records, from.GetRevision(), options.GetCount())
	}
	for _, record := range records {
		if err := call.Send(readResponse(name, record)); err != nil {
			return err
		}
	}
	return nil
}

func readResponse(name *shared.StreamIdentifier, record eventstore.Record) *api.ReadResp {
	// The client ends its process if this is missing.
	created := strconv.FormatInt(time.Now().UnixNano()/100, 10)
	return &api.ReadResp{Content: &api.ReadResp_Event{Event: &api.ReadResp_ReadEvent{
		Position: &api.ReadResp_ReadEvent_NoPosition{NoPosition: &shared.Empty{}},
		Event: &api.ReadResp_ReadEvent_RecordedEvent{
			Id:               &shared.UUID{Value: &shared.UUID_String_{String_: record.ID.String()}},
			StreamIdentifier: name, StreamRevision: record.Revision, Data: record.Data, CustomMetadata: record.Metadata,
			Metadata: map[string]string{"type": record.Type, "content-type": "application/json", "created": created},
		},
	}}}
}
