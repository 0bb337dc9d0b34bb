package esdbdouble

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/holdfast/holdfast/bridge/eventstore"
)

// ErrLost is what a caller sees of any fault of a Network.
var ErrLost = errors.New("the request or its answer was lost")

// lateMax bounds the appends that are on their way.
const lateMax = 8

// A Network is an eventstore.Server that reaches another through seeded faults. It loses requests and answers, and delivers
// appends late, twice and out of order. It is not safe for concurrent use.
type Network struct {
	Server eventstore.Server
	Random *rand.Rand
	// Trouble is the share of calls that meet a fault, from 0 to 1.
	Trouble float64

	late []func()
}

func (n *Network) fails() bool {
	if len(n.late) > 0 && n.Random.IntN(3) == 0 {
		at := n.Random.IntN(len(n.late))
		n.late[at]()
		n.late = slices.Delete(n.late, at, at+1)
	}
	return n.Random.Float64() < n.Trouble
}

// Append implements eventstore.Server.
func (n *Network) Append(ctx context.Context, stream string, at uint64, records []eventstore.Record) (uint64, error) {
	if !n.fails() {
		return n.Server.Append(ctx, stream, at, records)
	}
	deliver := func() { _, _ = n.Server.Append(ctx, stream, at, records) } // nobody is there for the answer
	if n.Random.IntN(2) == 0 {
		deliver()
	}
	if n.Random.IntN(2) == 0 && len(n.late) < lateMax {
		n.late = append(n.late, deliver)
	}
	return 0, ErrLost
}

// Read implements eventstore.Server.
func (n *Network) Read(ctx context.Context, stream string, from uint64, count int) ([]eventstore.Record, error) {
	if n.fails() {
		return nil, ErrLost
	}
	return n.Server.Read(ctx, stream, from, count)
}

// Last implements eventstore.Server.
func (n *Network) Last(ctx context.Context, stream string) (*eventstore.Record, error) {
	if n.fails() {
		return nil, ErrLost
	}
	return n.Server.Last(ctx, stream)
}
