package esdbdouble

import (
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	api "github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/holdfast/holdfast/bridge/eventstore"
)

// User is the one user of a node that has a password.
const User = "holdfast"

// Options say what kind of node to start.
type Options struct {
	// Password, unless empty, makes the node speak TLS and admit only User.
	Password string
	// Leader, unless nil, makes the node a follower that has caught up with nothing.
	Leader *Node
}

// A Fault is what becomes of an append.
type Fault int

// The faults.
const (
	None      Fault = iota
	Reject          // nothing is written
	LoseReply       // the records are written, and the client gets an error
	Stall           // the records are written, and the client gets no answer
)

// A Node is a server on a free loopback port. It ends with its test.
type Node struct {
	*Streams
	options Options
	address *net.TCPAddr
	caFile  string

	mu          sync.Mutex
	down        bool
	silent      bool
	connections []net.Conn
	onAppend    func(records []eventstore.Record) Fault
}

// Start starts a node.
func Start(t testing.TB, options Options) *Node {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	n := &Node{Streams: &Streams{}, options: options, address: listener.Addr().(*net.TCPAddr)}
	var serverOptions []grpc.ServerOption
	if options.Password != "" {
		serverOptions = append(serverOptions, grpc.Creds(credentials.NewServerTLSFromCert(n.certify(t))))
	}
	server := grpc.NewServer(serverOptions...)
	api.RegisterStreamsServer(server, service{node: n})
	go func() { _ = server.Serve(gate{listener, n}) }() // it ends by Stop
	t.Cleanup(func() {
		n.Down()
		server.Stop()
	})
	return n
}

// certify borrows the standard library's certificate for loopback.
func (n *Node) certify(t testing.TB) *tls.Certificate {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	n.caFile = filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(n.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o644); err != nil {
		t.Fatal(err)
	}
	return &lender.TLS.Certificates[0]
}

// URL returns the node's connection string, with any credentials.
func (n *Node) URL() string {
	if n.options.Password == "" {
		return "esdb://" + n.address.String() + "?tls=false"
	}
	return "esdb://" + url.UserPassword(User, n.options.Password).String() + "@" + n.address.String() + "?tlsCaFile=" + url.QueryEscape(n.caFile)
}

// Down cuts every connection, and each new one. The node keeps its port, so that nothing else can get it meanwhile.
func (n *Node) Down() { n.become(true, false) }

// Silence cuts every connection, and leaves each new one without an answer.
func (n *Node) Silence() { n.become(false, true) }

// Up ends an outage.
func (n *Node) Up() { n.become(false, false) }

func (n *Node) become(down, silent bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, connection := range n.connections {
		connection.Close()
	}
	n.down, n.silent, n.connections = down, silent, nil
}

// Connections counts the connections since the node last went down, silent or up.
func (n *Node) Connections() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.connections)
}

// OnAppend has a function decide the fate of each append. Nil lets all through.
func (n *Node) OnAppend(decide func(records []eventstore.Record) Fault) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.onAppend = decide
}

func (n *Node) faultFor(records []eventstore.Record) Fault {
	n.mu.Lock()
	decide := n.onAppend
	n.mu.Unlock()
	if decide == nil {
		return None
	}
	return decide(records)
}

// gate keeps connections from the gRPC server during an outage.
type gate struct {
	net.Listener
	node *Node
}

func (g gate) Accept() (net.Conn, error) {
	for {
		connection, err := g.Listener.Accept()
		if err != nil || g.node.admit(connection) {
			return connection, err
		}
	}
}

func (n *Node) admit(connection net.Conn) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down {
		connection.Close()
		return false
	}
	n.connections = append(n.connections, connection)
	return !n.silent
}
