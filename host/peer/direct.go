package peer

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/events"
)

const (
	prefaceTimeout  = 10 * time.Second
	prefaceBytesMax = 4096
	// directMax connections are served at once. A replicated dataset takes up to ten.
	directMax = 10_000
)

// A preface is the first thing that each end of a direct connection sends: two bytes of length, and then CBOR.
type preface struct {
	// Protocol is named by the end that dials, and Refusal set by the other.
	Protocol string
	Refusal  *Refusal
	Epoch    topology.Epoch
}

func writePreface(to io.Writer, p preface) error {
	data, err := events.EncodeData(p)
	if err == nil {
		_, err = to.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(data))), data...))
	}
	return err
}

// readPreface reads nothing beyond it.
func readPreface(from io.Reader) (preface, error) {
	var sizeBytes uint16
	if err := binary.Read(from, binary.BigEndian, &sizeBytes); err != nil {
		return preface{}, err
	}
	if sizeBytes > prefaceBytesMax {
		return preface{}, fmt.Errorf("a preface of %d bytes is over the limit of %d", sizeBytes, prefaceBytesMax)
	}
	data := make([]byte, sizeBytes)
	if _, err := io.ReadFull(from, data); err != nil {
		return preface{}, err
	}
	return events.DecodeData[preface](data)
}

// An Acceptor serves a direct connection, which is closed when it returns. ctx ends when the network is closed.
type Acceptor func(ctx context.Context, connection *tls.Conn, from Peer)

type protocol struct {
	accept    Acceptor
	relations []topology.Relation
}

// Accept takes the direct connections for a protocol, from the hosts that have one of the relations.
func (n *Network) Accept(name string, accept Acceptor, relations ...topology.Relation) {
	if len(relations) == 0 {
		panic("the protocol " + name + " is for no relation")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.protocols[name] = protocol{accept, relations}
}

// Dial opens a direct connection to a host. If that is of the other system and knows of a later epoch, this host learns
// of it, and the error is topology.ErrStale.
func (n *Network) Dial(ctx context.Context, to Peer, protocol string) (*tls.Conn, error) {
	epoch := n.Topology.View().Epoch.Event
	to.Epoch = epoch.Number
	connection, err := n.connect(ctx, to, directProtocol, whileCurrent(to))
	if err != nil {
		return nil, fmt.Errorf("host %s cannot be reached: %w", to.Name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, prefaceTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = connection.NetConn().Close() }) // which the exchange below reports
	var answer preface
	if err = writePreface(connection, preface{Protocol: protocol, Epoch: epoch}); err == nil {
		answer, err = readPreface(connection)
	}
	if !keep() {
		err = context.Cause(ctx)
	}
	if err == nil && to.Relation == topology.Counterpart {
		err = n.Topology.Hear(ctx, to, answer.Epoch)
	}
	if err == nil && answer.Refusal != nil {
		err = answer.Refusal
	}
	if err != nil {
		_ = connection.NetConn().Close() // it has carried nothing
		return nil, fmt.Errorf("host %s: %w", to.Name, err)
	}
	return connection, nil
}

func (n *Network) serveDirect(connection *tls.Conn) {
	_ = connection.SetDeadline(time.Now().Add(prefaceTimeout)) // TCP supports it
	asked, err := readPreface(connection)
	if err != nil {
		return
	}
	from, accept, answer := n.admit(keyOf(connection.ConnectionState()), asked)
	if answer.Refusal == nil {
		defer n.direct.Add(-1)
		if n.direct.Add(1) > directMax {
			answer.Refusal = &Refusal{http.StatusServiceUnavailable, fmt.Sprintf("it has %d direct connections, which is its limit; give some replicas to a satellite", directMax)}
		}
	}
	if errors.Join(writePreface(connection, answer), connection.SetDeadline(time.Time{})) != nil || answer.Refusal != nil {
		return
	}
	if placed, is := connection.NetConn().(*placedConn); is {
		placed.vacate()
	}
	defer n.lease(connection.NetConn(), whileCurrent(from))()
	accept(n.closed, connection, from)
}

// admit tells the epoch only to a host of the other system.
func (n *Network) admit(key string, asked preface) (from Peer, accept Acceptor, answer preface) {
	n.mu.Lock()
	wanted, served := n.protocols[asked.Protocol]
	n.mu.Unlock()
	from, related := n.Topology.View().WithKey(key, wanted.relations...)
	switch {
	case !related:
		return from, nil, preface{Refusal: &Refusal{http.StatusUnauthorized, topology.ErrStranger.Error()}}
	case !served:
		return from, nil, preface{Refusal: &Refusal{http.StatusNotFound, fmt.Sprintf("it does not speak %.40q", asked.Protocol)}}
	case from.Relation != topology.Counterpart:
		return from, wanted.accept, answer
	}
	if err := n.Topology.Hear(n.closed, from, asked.Epoch); err != nil {
		return from, nil, preface{Refusal: &Refusal{http.StatusServiceUnavailable, "it cannot record the epoch"}}
	}
	answer.Epoch = n.Topology.View().Epoch.Event
	if from.Epoch = answer.Epoch.Number; asked.Epoch.Number < from.Epoch {
		answer.Refusal = &Refusal{http.StatusPreconditionFailed, fmt.Sprintf("epoch %d is over, and it is now %d", asked.Epoch.Number, from.Epoch)}
	}
	return from, wanted.accept, answer
}
