package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/actors/topology"
)

const (
	// connectTimeout is for each address, with the handshake.
	connectTimeout = 4 * time.Second
	// silenceMax is how long a host may leave data or probes unacknowledged before its connection counts as broken.
	silenceMax = 45 * time.Second
	// The pool of HTTP connections to each host. Idle ones end before the other side would end them.
	connectionsMax = 64
	idleMax        = 16
	idleTimeout    = 30 * time.Second
	bufferBytes    = 64 << 10
)

// URL is what a Client's URLs begin with.
const URL = "https://" + serverName

var dialer = net.Dialer{Control: func(_, _ string, socket syscall.RawConn) error {
	// Without it, a connection that was sending when the network went stays for a quarter of an hour.
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silenceMax.Milliseconds())) // it is only quicker with it
	})
}}

// connect tries each of a host's addresses, beginning with the one that last answered. The connection lasts while holds does.
func (n *Network) connect(ctx context.Context, to Peer, protocol string, holds func(*topology.View) bool) (*tls.Conn, error) {
	if len(to.Addresses) == 0 {
		return nil, errors.New("it has given no address; start its daemon, with host.listen set")
	}
	addresses := slices.Clone(to.Addresses)
	n.mu.Lock()
	if at := slices.Index(addresses, n.answeredAt[to.Key]); at > 0 {
		addresses[0], addresses[at] = addresses[at], addresses[0]
	}
	n.mu.Unlock()
	var failures []error
	for _, address := range addresses {
		connection, err := n.connectAt(ctx, address, to.Key, protocol, holds)
		if err == nil {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.answeredAt[to.Key] = address
			return connection, nil
		}
		if failures = append(failures, err); ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	return nil, errors.Join(failures...)
}

func (n *Network) connectAt(ctx context.Context, address, key, protocol string, holds func(*topology.View) bool) (*tls.Conn, error) {
	identity, err := n.identity()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	raw, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	connection := tls.Client(&leasedConn{gatherer{Conn: raw}, n.lease(raw, holds)}, &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: serverName, NextProtos: []string{protocol}, Certificates: []tls.Certificate{*identity},
		DynamicRecordSizingDisabled: true,
		// The key takes the place of the usual check.
		InsecureSkipVerify: true, //nolint:gosec // see above
		VerifyConnection: func(state tls.ConnectionState) error {
			if keyOf(state) != key {
				return errors.New("another host answers there, with another key")
			}
			return nil
		},
	})
	if err := connection.HandshakeContext(ctx); err != nil {
		_ = connection.NetConn().Close() // nothing has been sent
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return connection, nil
}

// leasedConn gives up its lease when it is closed.
type leasedConn struct {
	gatherer
	release func()
}

func (c *leasedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

type destinationKey struct{}

// destination is whom a request is for, and how long a connection to that host may last.
type destination struct {
	Peer
	holds func(*topology.View) bool
}

func (n *Network) newPool() *http.Transport {
	return &http.Transport{
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			to, _ := ctx.Value(destinationKey{}).(destination)
			connection, err := n.connect(ctx, to.Peer, httpProtocol, to.holds)
			if err != nil {
				return nil, err
			}
			return connection, nil
		},
		MaxConnsPerHost: connectionsMax, MaxIdleConnsPerHost: idleMax, IdleConnTimeout: idleTimeout,
		DisableCompression: true, ReadBufferSize: bufferBytes, WriteBufferSize: bufferBytes,
	}
}

// send has the pool keep the connections of each key and relation apart, by a host name that is made of both.
func (n *Network) send(request *http.Request, to destination) (*http.Response, error) {
	request = request.Clone(context.WithValue(request.Context(), destinationKey{}, to))
	request.URL.Scheme, request.URL.Host, request.Host = "https", string(to.Relation)+"."+to.Key, serverName
	reply, err := n.pool.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("host %s cannot be reached: %w", to.Name, err)
	}
	return reply, nil
}

// Client returns a client for the host that has a name or id, and one of the relations. It looks the host up for each
// request, and so follows it.
func (n *Network) Client(name string, relations ...topology.Relation) *http.Client {
	return &http.Client{
		Transport:     route{n, name, relations},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type route struct {
	network   *Network
	name      string
	relations []topology.Relation
}

func (r route) RoundTrip(request *http.Request) (*http.Response, error) {
	to, err := r.network.Topology.View().Find(r.name, r.relations...)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // as a RoundTripper must
		}
		return nil, err
	}
	return r.network.send(request, destination{to, whileRelated(to)})
}
