package eventstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/holdfast/holdfast/config"
)

// callTimeout bounds a call, unless the URL has a defaultDeadline. The library would let a read wait for ever.
const callTimeout = 30 * time.Second

// Client is a Server over gRPC. It connects when it is first used and again after a failure, and is safe for
// concurrent use.
//
// The library's client closes for good when it finds no server, ignores contexts while it looks for one, and hangs or
// panics under concurrent calls. So calls take turns, each on a goroutine that its caller can walk away from.
type Client struct {
	settings config.EventStore

	turn chan struct{} // whoever has put a token in it owns the fields below
	// library is nil until the next call.
	library *esdb.Client
	options *esdb.Configuration
}

// NewClient returns a client, without reaching for the server.
func NewClient(settings config.EventStore) *Client {
	return &Client{settings: settings, turn: make(chan struct{}, 1)}
}

// Close gives up the connection once any abandoned call has ended. It does not wait for that.
func (c *Client) Close() {
	go func() {
		c.turn <- struct{}{}
		c.disconnect()
		<-c.turn
	}()
}

func release(server Server) {
	if client, ok := server.(*Client); ok {
		client.Close()
	}
}

// Append implements Server.
func (c *Client) Append(ctx context.Context, stream string, at uint64, records []Record) (uint64, error) {
	// The library's default is to expect any revision.
	options := esdb.AppendToStreamOptions{ExpectedRevision: esdb.NoStream{}}
	if at > 0 {
		options.ExpectedRevision = esdb.Revision(at - 1)
	}
	proposed := make([]esdb.EventData, len(records))
	for i, r := range records {
		proposed[i] = esdb.EventData{EventID: r.ID, EventType: r.Type, ContentType: esdb.ContentTypeJson, Data: r.Data, Metadata: r.Metadata}
	}
	return call(ctx, c, func(ctx context.Context) (uint64, error) {
		result, err := c.library.AppendToStream(ctx, stream, options, proposed...)
		if err != nil {
			return 0, err
		}
		return result.NextExpectedVersion, nil // despite its name, the last one written
	})
}

// Read implements Server.
func (c *Client) Read(ctx context.Context, stream string, from uint64, count int) ([]Record, error) {
	return c.read(ctx, stream, esdb.ReadStreamOptions{Direction: esdb.Forwards, From: esdb.Revision(from)}, count)
}

// Last implements Server.
func (c *Client) Last(ctx context.Context, stream string) (*Record, error) {
	records, err := c.read(ctx, stream, esdb.ReadStreamOptions{Direction: esdb.Backwards, From: esdb.End{}}, 1)
	if len(records) == 0 {
		return nil, err
	}
	return &records[0], nil
}

// readBytesMax ends a read early, so that neither its memory nor its time follows the size of the records.
const readBytesMax = 4 << 20

func (c *Client) read(ctx context.Context, stream string, options esdb.ReadStreamOptions, count int) ([]Record, error) {
	return call(ctx, c, func(ctx context.Context) (records []Record, _ error) {
		reader, err := c.library.ReadStream(ctx, stream, options, uint64(count))
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		for sizeBytes := 0; sizeBytes < readBytesMax; {
			resolved, err := reader.Recv()
			// Only a bare EOF is the end, and only an answer without a gRPC status says that there is no such stream.
			if err == io.EOF || codeOf(err) == esdb.ErrorCodeResourceNotFound && status.Code(err) != codes.NotFound { //nolint:errorlint // as said
				break
			} else if err != nil {
				return nil, err
			}
			e := resolved.OriginalEvent()
			record := Record{ID: e.EventID, Revision: e.EventNumber, Type: e.EventType, Data: e.Data, Metadata: e.UserMetadata}
			records, sizeBytes = append(records, record), sizeBytes+record.SizeBytes()
		}
		return records, nil
	})
}

// call runs an operation in its turn, and returns as soon as ctx ends.
func call[T any](ctx context.Context, c *Client, operation func(context.Context) (T, error)) (none T, _ error) {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	var result T
	ended := make(chan error, 1)
	go func() {
		defer func() { <-c.turn }()
		ended <- c.attempt(ctx, func(ctx context.Context) (err error) {
			result, err = operation(ctx)
			return err
		})
	}()
	select {
	case err := <-ended:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (c *Client) attempt(ctx context.Context, operation func(context.Context) error) error {
	if err := c.connect(); err != nil {
		return refusal{err}
	}
	ctx, cancel := context.WithTimeout(ctx, *c.options.DefaultDeadline)
	defer cancel()
	if c.options.NodePreference == esdb.NodePreferenceLeader {
		// The library means to send this, and does not. A follower's reads lag, so a recovery could miss the last events.
		ctx = metadata.AppendToOutgoingContext(ctx, "requires-leader", "true")
	}
	err := operation(ctx)
	if codeOf(err) == esdb.ErrorCodeNotLeader {
		err = operation(ctx) // the library has turned to the leader
	}
	switch {
	case err == nil:
		return nil
	case codeOf(err) == esdb.ErrorCodeWrongExpectedVersion:
		return ErrConflict
	default:
		c.disconnect()
		return explain(err)
	}
}

// connect reads the password and the certificates anew, so that mending them needs no restart.
func (c *Client) connect() (err error) {
	if c.library != nil {
		return nil
	}
	if c.options, err = libraryOptions(c.settings); err == nil {
		c.library, err = esdb.NewClient(c.options)
	}
	return err
}

func (c *Client) disconnect() {
	if c.library != nil {
		c.library.Close()
		c.library = nil
	}
}

// Check says what is wrong with the settings on this machine. It does not reach for the server.
func Check(settings config.EventStore) error {
	_, err := libraryOptions(settings)
	return err
}

// libraryOptions never lets the library parse the credentials, since its errors repeat the URL.
func libraryOptions(settings config.EventStore) (*esdb.Configuration, error) {
	address := settings.URL.String()
	options, err := esdb.ParseConnectionString(address)
	if err == nil {
		err = options.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("the URL's options: %w", err)
	}
	options.Logger = esdb.NoopLogging()
	if !strings.Contains(strings.ToLower(address), "maxdiscoverattempts=") {
		options.MaxDiscoverAttempts = 1 // the bridge has its own back-off, which can be interrupted
	}
	options.MaxDiscoverAttempts = max(options.MaxDiscoverAttempts, 1)
	if options.DefaultDeadline == nil || *options.DefaultDeadline <= 0 {
		options.DefaultDeadline = new(callTimeout)
	}
	options.Username, options.Password = settings.URL.Credentials()
	if settings.PasswordFile != "" {
		if options.Password, err = config.ReadSecret(settings.PasswordFile); err != nil {
			return nil, fmt.Errorf("the password file: %w", err)
		}
	}
	// With only one of the two, the library would send neither and say nothing.
	if (options.Username == "") != (options.Password == "") {
		return nil, errors.New("a user in the URL needs a password, there or in a password file, and a password needs a user")
	}
	return options, nil
}

// codeOf also finds a wrapped error, which esdb.FromError does not.
func codeOf(err error) esdb.ErrorCode {
	if known, ok := errors.AsType[*esdb.Error](err); ok {
		return known.Code()
	}
	return esdb.ErrorCodeUnknown
}

// explain puts a failure in a user's words.
func explain(err error) error {
	cause, isStatus := errors.AsType[interface {
		error
		GRPCStatus() *status.Status
	}](err)
	switch {
	case codeOf(err) == esdb.ErrorCodeStreamDeleted:
		return refusal{errors.New("the stream was deleted for good; the host needs another host.name")}
	case errors.Is(err, io.EOF):
		return errors.New("the server broke off an append; it does so if it takes less than 1 MiB at once, or the user may not write")
	case !isStatus:
		return err
	}
	switch answer := cause.GRPCStatus(); {
	case answer.Code() == codes.Unauthenticated, answer.Code() == codes.PermissionDenied:
		return refusal{fmt.Errorf("the server says %q; check the user, the password and the stream's ACL", answer.Message())}
	case answer.Code() == codes.InvalidArgument, answer.Code() == codes.Unimplemented:
		return refusal{fmt.Errorf("the server says %q", answer.Message())}
	case strings.Contains(answer.Message(), "tls: "):
		return refusal{fmt.Errorf("%s; check tls and tlsCaFile in the URL", answer.Message())}
	case answer.Code() == codes.DeadlineExceeded:
		return errors.New("the server does not answer in time")
	default:
		return fmt.Errorf("the server cannot be reached: %s", answer.Message())
	}
}
