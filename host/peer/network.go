// Package peer carries what hosts say to each other, over mutual TLS on the port of the API.
//
// There is no authority: each end knows the other by its key, which it learned from an invitation or from the replica
// view. It promises that:
//   - nothing is sent to a host before that has proved its key;
//   - a handler sees only hosts of the relations that it was registered for;
//   - a connection ends when the relation does, and one between the two systems when the epoch does;
//   - a direct connection is a bare *tls.Conn, with nothing in the way of the data.
package peer

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/host/certificate"
)

// Peer is another host.
type Peer = topology.Peer

const (
	// serverName, in a client's hello, asks for the host's own key in place of the API's certificate.
	serverName = "peer.holdfast.invalid"
	// directProtocol, by ALPN, asks for a connection without HTTP.
	directProtocol = "holdfast-direct/1"
	httpProtocol   = "http/1.1"
)

// Network is a host's connections to the others. It is safe for concurrent use.
type Network struct {
	// Topology is set once, before any other use. The two refer to each other.
	Topology *topology.Topology
	identity func() (*tls.Certificate, error)
	routes   *http.ServeMux
	pool     *http.Transport
	closed   context.Context
	close    context.CancelFunc
	watching sync.Once
	direct   atomic.Int64 // how many direct connections are being served

	mu        sync.Mutex
	protocols map[string]protocol
	leases    map[*lease]bool
	// answeredAt holds, by key, the address at which each host was last found.
	answeredAt map[string]string
}

// New returns the network of the host whose key identity returns. That is not called until there is a peer.
func New(identity func() (*tls.Certificate, error)) *Network {
	n := &Network{
		identity: identity, routes: http.NewServeMux(),
		protocols: map[string]protocol{}, leases: map[*lease]bool{}, answeredAt: map[string]string{},
	}
	n.closed, n.close = context.WithCancel(context.Background())
	n.pool = n.newPool()
	n.handleTopology()
	return n
}

// Key returns the host's key.
func (n *Network) Key() (string, error) {
	identity, err := n.identity()
	if err != nil {
		return "", err
	}
	return certificate.Pin(identity.Leaf), nil
}

// keyOf returns the key that the other end has proved to hold.
func keyOf(state tls.ConnectionState) string {
	if len(state.PeerCertificates) == 0 {
		return ""
	}
	return certificate.Pin(state.PeerCertificates[0])
}

// Close cuts every connection.
func (n *Network) Close() {
	n.close()
	n.pool.CloseIdleConnections()
	n.review()
}

// A lease is a connection that lasts only while something holds of the view.
type lease struct {
	holds      func(*topology.View) bool
	connection io.Closer
}

// lease closes a connection as soon as holds is false, unless release is called first.
func (n *Network) lease(connection io.Closer, holds func(*topology.View) bool) (release func()) {
	n.watching.Do(func() { go n.watch() })
	l := &lease{holds, connection}
	n.mu.Lock()
	n.leases[l] = true
	n.mu.Unlock()
	// The view may have changed since the caller looked.
	if !holds(n.Topology.View()) || n.closed.Err() != nil {
		_ = connection.Close() // whoever uses it is told
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.leases, l)
	}
}

func (n *Network) watch() {
	for {
		changed := n.Topology.Changed()
		n.review()
		select {
		case <-changed:
		case <-n.closed.Done():
			return
		}
	}
}

func (n *Network) review() {
	var ended []*lease
	n.mu.Lock()
	for l := range n.leases {
		if n.closed.Err() != nil || !l.holds(n.Topology.View()) {
			ended = append(ended, l)
		}
	}
	n.mu.Unlock()
	for _, l := range ended {
		_ = l.connection.Close() // whoever uses it is told
	}
}

// whileRelated holds while a peer keeps its relation.
func whileRelated(peer Peer) func(*topology.View) bool {
	return func(view *topology.View) bool {
		_, related := view.WithKey(peer.Key, peer.Relation)
		return related
	}
}

// whileCurrent holds while a peer keeps its relation and, if it is of the other system, the epoch lasts.
func whileCurrent(peer Peer) func(*topology.View) bool {
	return func(view *topology.View) bool {
		return whileRelated(peer)(view) && (peer.Relation != topology.Counterpart || view.Epoch.Event.Number == peer.Epoch)
	}
}
