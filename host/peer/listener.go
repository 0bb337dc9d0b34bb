package peer

import (
	"net"
	"sync"
)

// LimitListener accepts a connection only while fewer than limit are open. A direct connection that has been admitted no
// longer counts: each replicated dataset keeps several open, and a standby with many would have no room for anybody else.
func LimitListener(inner net.Listener, limit int) net.Listener {
	closed := make(chan struct{})
	return &limitedListener{inner, make(chan struct{}, limit), closed, sync.OnceFunc(func() { close(closed) })}
}

type limitedListener struct {
	net.Listener
	places     chan struct{}
	closed     <-chan struct{}
	markClosed func()
}

func (l *limitedListener) Accept() (net.Conn, error) {
	select {
	case l.places <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	vacate := sync.OnceFunc(func() { <-l.places })
	connection, err := l.Listener.Accept()
	if err != nil {
		vacate()
		return nil, err
	}
	return &placedConn{connection, vacate}, nil
}

func (l *limitedListener) Close() error {
	defer l.markClosed()
	return l.Listener.Close()
}

// placedConn has one of a listener's places until it is closed, or vacates it.
type placedConn struct {
	net.Conn
	vacate func()
}

func (c *placedConn) Close() error {
	defer c.vacate()
	return c.Conn.Close()
}
