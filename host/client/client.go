// Package client is a command's side of the API.
//
// It attaches to the process that is the state directory's host or, if there is none, starts a host within this one.
// When the host goes away it does so again, so any number of commands can run at once and end in any order.
package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
)

const (
	// A host holds the journal for a moment before and after it listens, and a reader does not listen at all.
	connectPauseMin = 2 * time.Millisecond
	connectPauseMax = 200 * time.Millisecond
	// explainAfter is how long a command waits for a host before it says so.
	explainAfter = 2 * time.Second
	// handOversMax is how many hosts in a row may go away under one request.
	handOversMax = 1000
)

// Client is a connection to a host. It is not safe for concurrent use.
type Client struct {
	options host.Options
	http    *http.Client
	own     *host.Host // nil while attached to another process
}

// Connect finds or starts a host.
func Connect(ctx context.Context, options host.Options) (*Client, error) {
	c := &Client{options: options}
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Client) connect(ctx context.Context) error {
	explain := time.AfterFunc(explainAfter, func() {
		c.options.Log.Info("waiting for another holdfast command that uses " + c.options.Config.State)
	})
	defer explain.Stop()
	for pause := connectPauseMin; ; pause = min(2*pause, connectPauseMax) {
		if c.attach(ctx) {
			return nil
		}
		own, err := host.Start(ctx, c.options)
		if err == nil {
			c.own, c.http = own, newHTTPClient(own.Dial)
		}
		if !errors.Is(err, events.ErrLocked) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// attach says whether another process is there to do this command's work. One that was started with other settings is
// not, and the command waits for its turn.
func (c *Client) attach(ctx context.Context) bool {
	settings := c.options.Config
	if c.options.Purpose == host.ReadStore || c.options.Purpose == host.RunAlone {
		return false
	}
	over := newHTTPClient(host.NewSocketDialer(settings.State).Dial)
	var other api.Host
	answered := exchange(ctx, over, get("/v1/host", nil), into(&other)) == nil
	alike := other.Version == c.options.Version && string(other.Config) == settings.File && string(other.Store) == settings.Store
	if !answered || !alike && c.options.Purpose == host.RunJobs {
		over.CloseIdleConnections()
		return false
	}
	c.http = over
	return true
}

// KeepsJobs says whether a job outlasts this command. With a store alone there is no journal to keep it in.
func (c *Client) KeepsJobs() bool { return c.options.Purpose != host.RunAlone }

func newHTTPClient(dial func(context.Context) (net.Conn, error)) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableCompression: true,
		ReadBufferSize:     256 << 10,
	}}
}

// persist runs something that is safe to repeat, with a new host each time that one goes away.
func (c *Client) persist(ctx context.Context, attempt func() error) error {
	for range handOversMax {
		err := attempt()
		if !errors.Is(err, ErrHostGone) || c.own != nil {
			return err
		}
		c.http.CloseIdleConnections()
		time.Sleep(connectPauseMin)
		if err := c.connect(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w %d times in a row", ErrHostGone, handOversMax)
}

// Close ends the connection. A host in this process first finishes what it owes, unless ctx has ended.
// Closing again does nothing.
func (c *Client) Close(ctx context.Context) error {
	c.http.CloseIdleConnections()
	if c.own == nil {
		return nil
	}
	own := c.own
	c.own = nil
	err := own.Drain(ctx)
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, own.Stop())
}
