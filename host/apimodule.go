package host

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/certificate"
	"github.com/holdfast/holdfast/host/console"
	"github.com/holdfast/holdfast/host/peer"
	"github.com/holdfast/holdfast/host/server"
)

const (
	// replyGrace is how long replies that are under way have to finish when the host terminates.
	replyGrace = time.Second

	remoteConnectionsMax = 512
	headerBytesMax       = 256 << 10
	headerTimeout        = 10 * time.Second
	idleTimeout          = time.Minute
)

// apiModule serves the API: within the process, on the state's socket if the host has the journal open for writing, and
// over HTTPS if it is a daemon. Other hosts come in by the same port.
type apiModule struct {
	module.Base
	server  *server.Server
	options Options

	inProcess  *pipeListener
	local      []net.Listener
	remote     net.Listener
	remoteTLS  *tls.Config
	bound, url string
	identity   atomic.Pointer[tls.Certificate]

	// The two have one handler. Only a connection to the first has a user without showing a token.
	localServer, remoteServer *http.Server
	// Each request holds replying for reading, so that taking it for writing waits for them all.
	replying sync.RWMutex
}

func newAPIModule(s *server.Server, options Options) *apiModule {
	inProcess := newPipeListener()
	return &apiModule{server: s, options: options, inProcess: inProcess, local: []net.Listener{inProcess}}
}

func (*apiModule) Name() string { return "api" }

// loadIdentity returns nil for a host that does not listen.
func loadIdentity(settings *config.Config) (*tls.Certificate, error) {
	if settings.Host.Listen == config.ListenOff {
		return nil, nil
	}
	return certificate.Load(settings)
}

// Initialise opens the listeners. Whoever connects waits there until the host is running.
func (m *apiModule) Initialise(ctx context.Context) error {
	settings := m.options.Config
	if m.options.Purpose == RunAlone {
		return nil
	}
	if m.options.Purpose == Serve && settings.Host.Listen != config.ListenOff {
		if err := m.listenRemotely(ctx, settings); err != nil {
			return err
		}
	}
	listener, err := listenOnSocket(settings.State)
	if err == nil {
		m.local = append(m.local, listener)
	}
	return err
}

func (m *apiModule) listenRemotely(ctx context.Context, settings *config.Config) error {
	identity, err := loadIdentity(settings)
	if err != nil {
		return err
	}
	m.identity.Store(identity)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Host.Listen)
	if err != nil {
		return fmt.Errorf("%w; set host.listen to another address, or to %q", err, config.ListenOff)
	}
	m.bound = listener.Addr().String()
	m.url = "https://" + m.bound
	m.remoteTLS = &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return m.identity.Load(), nil },
	}
	m.remote = tls.NewListener(peer.LimitListener(listener, remoteConnectionsMax), m.remoteTLS)
	return nil
}

func (m *apiModule) Start(context.Context) error {
	routes := m.server.Handler()
	log := slog.NewLogLogger(quietAboutStrangers{m.options.Log.Handler()}, slog.LevelError)
	m.localServer = &http.Server{Handler: m.awaited(routes), ErrorLog: log, ReadHeaderTimeout: idleTimeout, ConnContext: withLocalUser}
	m.remoteServer = &http.Server{
		Handler: routes, ErrorLog: log, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: headerBytesMax,
	}
	for _, listener := range m.local {
		go m.serve(m.localServer, listener)
	}
	if m.remote != nil {
		m.server.Peers.Share(m.remoteServer, m.remoteTLS)
		m.remoteServer.Handler = m.awaited(m.remoteServer.Handler)
		go m.serve(m.remoteServer, m.remote)
	}
	if m.options.Purpose == Serve {
		settings := m.options.Config
		m.options.Log.Info("running", "version", m.options.Version, "url", m.url, "state", settings.State, "store", settings.Store)
	}
	if m.remote != nil {
		m.options.Log.Info("the console is open", "url", console.Address(m.url))
	}
	return nil
}

// awaited has Terminate wait for a handler's replies.
func (m *apiModule) awaited(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		m.replying.RLock()
		defer m.replying.RUnlock()
		handler.ServeHTTP(reply, request)
	})
}

func (m *apiModule) serve(s *http.Server, listener net.Listener) {
	if err := s.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
		m.options.Log.Error("the API has stopped listening", "error", err)
	}
}

func withLocalUser(ctx context.Context, connection net.Conn) context.Context {
	if caller, err := peerOf(connection); err == nil && isTrusted(caller) {
		return server.WithLocalUser(ctx, userName(int(caller.Uid)))
	}
	return ctx
}

// quietAboutStrangers keeps port scanners from filling the log.
type quietAboutStrangers struct{ slog.Handler }

func (q quietAboutStrangers) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "http: TLS handshake error") {
		return nil
	}
	return q.Handler.Handle(ctx, record)
}

// Terminate does not use http.Server.Shutdown, which polls, and waits seconds for a connection that has sent nothing yet.
// A client whose connection is cut repeats its request with the next host.
func (m *apiModule) Terminate(context.Context) error {
	for _, listener := range append(m.local, m.remote) {
		if listener != nil {
			_ = listener.Close()
		}
	}
	if m.localServer == nil {
		return nil
	}
	// Their listeners are closed already, which is all that they could complain of.
	closeConnections := func() { _ = errors.Join(m.localServer.Close(), m.remoteServer.Close()) }
	cutOff := time.AfterFunc(replyGrace, closeConnections)
	defer cutOff.Stop()
	m.replying.Lock()
	defer m.replying.Unlock()
	closeConnections()
	return nil
}
