package peer

import (
	"crypto/tls"
	"net"
	"sync"
)

// gatheredMax bytes are sent without waiting for the rest of a write.
const gatheredMax = 512 << 10

// WriteGathered is Write with few system calls, if this host dialled the connection. TLS alone makes one for each record
// of 16 KiB. After an error the connection is of no more use.
func WriteGathered(connection *tls.Conn, data []byte) (int, error) {
	leased, dialled := connection.NetConn().(*leasedConn)
	if !dialled {
		return connection.Write(data)
	}
	leased.begin()
	written, err := connection.Write(data)
	if endErr := leased.end(); err == nil && endErr != nil {
		return 0, endErr
	}
	return written, err
}

// gatherer holds back what is written between begin and end.
type gatherer struct {
	net.Conn

	// mu is needed because a Read of TLS can write too.
	mu        sync.Mutex
	gathering bool
	gathered  []byte
}

func (g *gatherer) begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.gathering = true
}

func (g *gatherer) Write(record []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.gathering {
		return g.Conn.Write(record)
	}
	if g.gathered = append(g.gathered, record...); len(g.gathered) < gatheredMax {
		return len(record), nil
	}
	return len(record), g.flush()
}

func (g *gatherer) end() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.gathering = false
	return g.flush()
}

func (g *gatherer) flush() (err error) {
	if len(g.gathered) > 0 {
		_, err = g.Conn.Write(g.gathered)
		g.gathered = g.gathered[:0]
	}
	return err
}
