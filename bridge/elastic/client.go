// Package elastic speaks to Elasticsearch 8 and 9 and to OpenSearch, in the part of the API that they share.
//
// It uses esapi over the bare transport: the full client refuses OpenSearch, after the write. Every body is JSON that
// was encoded from a struct, and every query is made of exact terms, so no name ever becomes query syntax.
package elastic

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/holdfast/holdfast/config"
)

const (
	dialTimeout = 5 * time.Second
	// A request that changes little has less time than a bulk request, so that a server which hangs is soon given up on.
	quickTimeout  = 15 * time.Second
	slowTimeout   = 2 * time.Minute
	replyBytesMax = 256 << 20
)

// Client is a connection to one server. It is safe for concurrent use.
type Client struct {
	transport esapi.Transport
	wire      *http.Transport
	address   string
}

// Connect reads an index's credentials and certificates. It does not reach the server yet. standIn, unless nil, takes
// the place of the network.
func Connect(index config.Index, standIn http.RoundTripper) (*Client, error) {
	address, err := url.Parse(strings.TrimRight(index.URL, "/"))
	if err != nil {
		return nil, err
	}
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if index.CAFile != "" {
		if trust.RootCAs, err = config.ReadAuthorities(index.CAFile); err != nil {
			return nil, err
		}
	}
	wire := &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: trust, TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: index.Workers, WriteBufferSize: 256 << 10, DisableCompression: true,
	}
	options := []elastictransport.Option{
		elastictransport.WithURLs(address), elastictransport.WithTransport(cmp.Or[http.RoundTripper](standIn, wire)), elastictransport.WithDisableRetry(),
	}
	if index.APIKeyFile != "" {
		key, err := config.ReadSecret(index.APIKeyFile)
		if err != nil {
			return nil, err
		}
		// The server shows a new key in both forms.
		if key = strings.TrimSpace(key); strings.Contains(key, ":") {
			key = base64.StdEncoding.EncodeToString([]byte(key))
		}
		options = append(options, elastictransport.WithAPIKey(key))
	}
	if index.PasswordFile != "" {
		password, err := config.ReadSecret(index.PasswordFile)
		if err != nil {
			return nil, err
		}
		options = append(options, elastictransport.WithBasicAuth(index.Username, password))
	}
	transport, err := elastictransport.NewClient(options...)
	return &Client{transport: transport, wire: wire, address: address.String()}, err
}

// Close closes the idle connections.
func (c *Client) Close() { c.wire.CloseIdleConnections() }

// Error is the server's refusal of a request, or of one item in it.
type Error struct {
	Status int
	Cause
}

// Cause is why the server refused something.
type Cause struct {
	Type   string `json:"type"`
	Reason string `json:"reason"`
}

const reasonBytesMax = 500

func (e *Error) Error() string {
	text := fmt.Sprintf("the server answered %d %s", e.Status, http.StatusText(e.Status))
	switch {
	case e.Status == http.StatusUnauthorized:
		return text + "; check api_key_file, or username and password_file" // its reason may repeat the credentials
	case e.Type == "cluster_block_exception":
		return fmt.Sprintf("%s: the index takes no writes, as happens when the server's disk is nearly full: %.*s", text, reasonBytesMax, e.Reason)
	case e.Type != "":
		return fmt.Sprintf("%s: %s: %.*s", text, e.Type, reasonBytesMax, e.Reason)
	default:
		return text
	}
}

// ignored is a reply that nobody reads.
type ignored struct{}

// perform sends a request and decodes the reply.
func perform[Reply any](ctx context.Context, c *Client, timeout time.Duration, request esapi.Request) (reply Reply, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	response, err := request.Do(ctx, c.transport)
	if err != nil {
		return reply, fmt.Errorf("%s: %w", c.address, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, replyBytesMax))
	if err != nil {
		return reply, fmt.Errorf("%s: %w", c.address, err)
	}
	if response.IsError() {
		var refusal struct{ Error Cause }
		_ = json.Unmarshal(body, &refusal) // a proxy answers in its own way
		return reply, fmt.Errorf("%s: %w", c.address, &Error{response.StatusCode, refusal.Error})
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return reply, fmt.Errorf("%s does not answer as Elasticsearch does: %w", c.address, err)
	}
	return reply, nil
}

func jsonBody[T any](value T) io.Reader {
	encoded, _ := json.Marshal(value) // this package's types always encode
	return bytes.NewReader(encoded)
}
