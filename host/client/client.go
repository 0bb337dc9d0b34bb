// Package client is a command's side of the API.
//
// On the machine, it attaches to the process that is the state directory's host or, if there is none, starts a host
// within this one. When the host goes away it does so again, so any number of commands can run at once and end in any order.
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
	// daemonPatience is how long a command waits for a daemon's host to start, before it does without.
	daemonPatience = 10 * time.Second
	// handOversMax is how many hosts in a row may go away under one request.
	handOversMax = 1000
)

// Client is a connection to a host. It is not safe for concurrent use.
type Client struct {
	options host.Options
	http    connection
	own     *host.Host // nil while attached to another process
	remote  bool
	vault   string // see ReadFrom
	// met is the other process, as it described itself.
	met api.Host
	// cannotHost, unless nil, is why only a daemon will do.
	cannotHost error
}

// Connect finds or starts a host on this machine.
func Connect(ctx context.Context, options host.Options) (*Client, error) {
	c := &Client{options: options}
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// ConnectToDaemon is Connect for a command whose settings are good only for finding the daemon. Wherever it would
// become the host, now or later, it fails with cannotHost.
func ConnectToDaemon(ctx context.Context, options host.Options, cannotHost error) (*Client, error) {
	c := &Client{options: options, cannotHost: cannotHost}
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// errPassOver means that the process which is there is of no use to this command.
var errPassOver = errors.New("not this host")

func (c *Client) connect(ctx context.Context) error {
	state, purpose := c.options.Config.State, c.options.Purpose
	explain := time.AfterFunc(explainAfter, func() { c.options.Log.Info("waiting for another holdfast process that uses " + state) })
	defer explain.Stop()
	began := time.Now()
	for delay := connectPauseMin; ; delay = min(2*delay, connectPauseMax) {
		// A host for one command may end at any moment, so one that needs no journal does not depend on it.
		hasDaemon, err := purpose != host.RunAlone && host.HasDaemon(state), errPassOver
		if hasDaemon || purpose != host.ReadStore && purpose != host.RunAlone {
			err = c.attach(ctx)
		}
		switch {
		case errors.Is(err, ErrHostGone) && hasDaemon && time.Since(began) < daemonPatience:
		case errors.Is(err, ErrHostGone), errors.Is(err, errPassOver):
			if err := c.startOwn(ctx); !errors.Is(err, events.ErrLocked) {
				return err
			}
		default:
			return err
		}
		if err := pause(ctx, delay); err != nil {
			return err
		}
	}
}

func (c *Client) startOwn(ctx context.Context) (err error) {
	if c.cannotHost != nil {
		return c.cannotHost
	}
	if c.own, err = host.Start(ctx, c.options); err == nil {
		c.met = api.Host{}
		c.use(localConnection(c.own.Dial))
	}
	return err
}

func (c *Client) attach(ctx context.Context) error {
	over := localConnection(host.NewSocketDialer(c.options.Config.State).Dial)
	var other api.Host
	err := exchange(ctx, over, get("/v1/host", nil), into(&other))
	if err == nil {
		err = c.suits(other)
	}
	if err != nil {
		over.CloseIdleConnections()
		return err
	}
	c.met = other
	c.use(over)
	return nil
}

// use goes on with another connection, to the same satellite if one is addressed.
func (c *Client) use(over connection) {
	over.relay = c.http.relay
	c.http = over
}

// suits returns nil if a host can do this command's work. A daemon's settings hold wherever the command names none of
// its own. Another command's must be the same, or else this one waits for its turn.
func (c *Client) suits(other api.Host) error {
	settings, purpose := c.options.Config, c.options.Purpose
	sameStore, sameFile := string(other.Store) == settings.Store, string(other.Config) == settings.File
	// A key that is asked for is never passed over: a backup would be written without it.
	sameKey := string(other.KeyFile) == settings.KeyFile || other.Daemon && settings.Flags.KeyFile == ""
	switch {
	case !sameKey && other.Daemon && purpose != host.ReadStore:
		return fmt.Errorf("the daemon on %s does not use that key file; set key_file in its settings, or name another state directory with --state", settings.State)
	case !sameKey && (purpose == host.ReadStore || purpose == host.RunJobs):
		return errPassOver
	case !other.Daemon && c.cannotHost != nil:
		return errPassOver
	case !other.Daemon && (purpose == host.ReadStore || purpose == host.RunJobs && (!sameStore || !sameFile || other.Version != c.options.Version)):
		return errPassOver
	case !other.Daemon, sameStore, settings.Flags.Store == "" && (sameFile || settings.File == ""):
		return nil
	case purpose == host.ReadStore:
		return errPassOver
	default:
		return fmt.Errorf("the daemon on %s uses the store %s, not %s; name another state directory with --state", settings.State, other.Store, settings.Store)
	}
}

// Daemon describes the daemon that the client has met, if it has. A remote one says nothing before a login.
func (c *Client) Daemon() (api.Host, bool) { return c.met, c.met.Daemon }

// KeepsJobs says whether a job outlasts this command. With a store alone there is no journal to keep it in.
func (c *Client) KeepsJobs() bool { return c.options.Purpose != host.RunAlone }

// DaemonIsDown says that there is a daemon, but that its host did not come in time.
func (c *Client) DaemonIsDown() bool { return c.own != nil && host.HasDaemon(c.options.Config.State) }

// IsRemote says that the host's paths are not this machine's.
func (c *Client) IsRemote() bool { return c.remote || c.http.relay.host != "" }

func localConnection(dial func(context.Context) (net.Conn, error)) connection {
	return connection{base: "http://holdfast", Client: &http.Client{Transport: &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableCompression: true,
		ReadBufferSize:     256 << 10,
	}}}
}

// persist runs something that is safe to repeat, with a new host each time that one goes away.
func (c *Client) persist(ctx context.Context, attempt func() error) error {
	reconnect := c.connect
	if c.remote {
		reconnect = c.awaitRemote
	}
	for range handOversMax {
		err := attempt()
		if !errors.Is(err, ErrHostGone) || c.own != nil {
			return err
		}
		c.http.CloseIdleConnections()
		if err := pause(ctx, connectPauseMin); err != nil {
			return err
		}
		if err := reconnect(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w %d times in a row", ErrHostGone, handOversMax)
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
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
