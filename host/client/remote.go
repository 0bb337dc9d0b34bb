package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/certificate"
)

const (
	dialTimeout = 10 * time.Second
	// A daemon that has answered once is given this long to come back, as it does after a restart.
	comeBackTimeout = time.Minute
	comeBackPause   = 250 * time.Millisecond
)

// Remote is a daemon's HTTPS API.
type Remote struct {
	URL string
	// Token is empty only for logging in.
	Token string
	// AuthorityFile names certificates to trust, beside the key that the token pins.
	AuthorityFile string
}

// ErrRemote marks a Remote that cannot be used as it is written.
var ErrRemote = errors.New("wrong usage")

// ConnectRemote connects to a daemon. It sends the token to no server that it has not recognised.
func ConnectRemote(ctx context.Context, remote Remote) (*Client, error) {
	address, err := url.Parse(remote.URL)
	if err != nil || address.Scheme != "https" || address.Host == "" || address.User != nil {
		return nil, fmt.Errorf("%w: --server takes a URL such as https://fs1.example.org:7420", ErrRemote)
	}
	token, isToken := access.ParseToken(remote.Token)
	if remote.Token != "" && !isToken {
		return nil, fmt.Errorf("%w: the token's file holds something else; \"holdfast access tokens create USER\" prints a token", ErrRemote)
	}
	trust, err := certificate.ClientConfig(address.Hostname(), token.Pin, remote.AuthorityFile)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRemote, err)
	}
	c := &Client{remote: true, http: connection{base: strings.TrimSuffix(address.String(), "/"), token: remote.Token, Client: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: trust, TLSHandshakeTimeout: dialTimeout,
			DisableCompression: true,
		},
	}}}
	if err := c.probe(ctx); err != nil {
		return nil, fmt.Errorf("%s: %s", remote.URL, strings.TrimPrefix(err.Error(), ErrHostGone.Error()+": "))
	}
	return c, nil
}

// probe does not ask for health: a host that is not healthy is the one whose status is wanted.
func (c *Client) probe(ctx context.Context) error {
	err := exchange(ctx, c.http, get("/v1/host", nil), into(&c.met))
	if HasStatus(err, http.StatusUnauthorized) {
		return nil // it is there, and the command's own request logs in or is refused
	}
	return err
}

func (c *Client) awaitRemote(ctx context.Context) error {
	for deadline := time.Now().Add(comeBackTimeout); ; {
		if err := pause(ctx, comeBackPause); err != nil {
			return err
		}
		if err := c.probe(ctx); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
