package host

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/host/server"
)

// replyGrace is how long replies that are under way have to finish when the host terminates.
const replyGrace = time.Second

// apiModule serves the API within the process and, if it is given a state directory, on the socket there.
type apiModule struct {
	module.Base
	server *server.Server
	log    *slog.Logger
	state  string

	inProcess *pipeListener
	listeners []net.Listener
	http      *http.Server
	// Each request holds replying for reading, so that taking it for writing waits for them all.
	replying sync.RWMutex
}

func newAPIModule(s *server.Server, log *slog.Logger) *apiModule {
	inProcess := newPipeListener()
	return &apiModule{server: s, log: log, inProcess: inProcess, listeners: []net.Listener{inProcess}}
}

func (*apiModule) Name() string { return "api" }

// Initialise opens the socket. Commands that connect wait there until the host is running.
func (m *apiModule) Initialise(context.Context) error {
	if m.state == "" {
		return nil
	}
	listener, err := listenOnSocket(m.state)
	if err == nil {
		m.listeners = append(m.listeners, listener)
	}
	return err
}

func (m *apiModule) Start(context.Context) error {
	routes := m.server.Handler()
	m.http = &http.Server{
		Handler: http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
			m.replying.RLock()
			defer m.replying.RUnlock()
			routes.ServeHTTP(reply, request)
		}),
		ConnContext: func(ctx context.Context, connection net.Conn) context.Context {
			if peer, err := peerOf(connection); err == nil {
				return server.WithCaller(ctx, userName(int(peer.Uid)))
			}
			return ctx
		},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          slog.NewLogLogger(m.log.Handler(), slog.LevelError),
	}
	for _, listener := range m.listeners {
		go func() {
			if err := m.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
				m.log.Error("the API has stopped listening", "error", err)
			}
		}()
	}
	return nil
}

// Terminate does not use http.Server.Shutdown, which polls, and waits seconds for a connection that has sent nothing yet.
// A client whose connection is cut repeats its request with the next host.
func (m *apiModule) Terminate(context.Context) error {
	for _, listener := range m.listeners {
		_ = listener.Close()
	}
	if m.http == nil {
		return nil
	}
	cutOff := time.AfterFunc(replyGrace, func() { _ = m.http.Close() })
	defer cutOff.Stop()
	m.replying.Lock()
	defer m.replying.Unlock()
	_ = m.http.Close() // its listeners are closed already
	return nil
}
