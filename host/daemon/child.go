package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/supervisor"
)

// journalPause is how often a host looks whether the command that has its journal has ended.
const journalPause = 20 * time.Millisecond

// child is the process that runs the host.
type child struct {
	Options
	link *supervisor.Link
	host atomic.Pointer[host.Host]

	reloads chan struct{}
	// reloadAsked is the number of the supervisor's latest request.
	reloadAsked atomic.Uint64
}

func (c *child) run(ctx context.Context, hangUps <-chan os.Signal) error {
	// The kernel has named this process "exe".
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)
	options, err := c.hostOptions(<-c.link.Messages)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unhealthy := make(chan error, 1)
	go func() {
		defer cancel() // without its supervisor, the host stops
		c.listen(unhealthy)
	}()

	started, err := c.start(ctx, options)
	if started == nil {
		return err
	}
	c.host.Store(started)
	for {
		select {
		case <-ctx.Done():
			c.Log.Info("stopping")
			return started.Stop()
		case err := <-unhealthy:
			_ = started.Stop() // which can only run into the same fault
			return err
		case <-hangUps:
		case <-c.reloads:
		}
		asked := c.reloadAsked.Load()
		_ = started.Reload(entity.WithCaller(ctx, "SIGHUP")) // which logs and reports its outcome
		c.link.Send(supervisor.Message{Kind: supervisor.Reloaded, Number: asked})
	}
}

func (c *child) hostOptions(begin supervisor.Message) (options host.Options, err error) {
	options = host.Options{Purpose: host.Serve, Version: c.Version, Log: c.Log, Modules: c.Modules, InForce: c.reportReady}
	if begin.Error != "" {
		options.Refused = errors.New(begin.Error)
	}
	var file settingsFile
	if err = json.Unmarshal(begin.Settings, &file); err == nil {
		options.Config, err = config.LoadText(c.Flags, string(file.Path), file.Text)
	}
	return options, err
}

func (c *child) reportReady(settings *config.Config, refusal error) {
	message := supervisor.Message{Kind: supervisor.Ready, Settings: packSettings(settings)}
	if refusal != nil {
		message.Error = refusal.Error()
	}
	c.link.Send(message)
}

// start returns no host and no error if it is told to stop first.
func (c *child) start(ctx context.Context, options host.Options) (*host.Host, error) {
	for attempt := 0; ; attempt++ {
		started, err := host.Start(ctx, options)
		switch {
		case err == nil:
			return started, nil
		case ctx.Err() != nil:
			return nil, nil //nolint:nilerr // being told to stop is what failed it
		case !errors.Is(err, events.ErrLocked):
			return nil, err
		case attempt == 0:
			c.Log.Info("waiting for the command that has the journal open")
		}
		time.Sleep(journalPause)
	}
}

// listen answers the supervisor until that has gone. A host that is starting counts as well: it may have a long journal.
// One that is unhealthy does not, so that it is killed if it cannot even stop.
func (c *child) listen(unhealthy chan<- error) {
	for message := range c.link.Messages {
		switch message.Kind {
		case supervisor.Ping:
			if err := c.health(); err != nil {
				offer(unhealthy, err)
			} else {
				c.link.Send(supervisor.Message{Kind: supervisor.Pong})
			}
		case supervisor.Reload:
			c.reloadAsked.Store(max(c.reloadAsked.Load(), message.Number))
			offer(c.reloads, struct{}{})
		default:
		}
	}
}

func (c *child) health() error {
	if started := c.host.Load(); started != nil {
		return started.Health()
	}
	return nil
}

// offer sends a value, unless one is waiting already.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
