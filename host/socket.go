package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// throughDirectory calls use with a name for the state's socket that fits an address's 108 bytes, however long the path.
func throughDirectory[T any](state string, use func(address string) (T, error)) (result T, err error) {
	dir, err := os.OpenFile(state, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return result, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}

// SocketDialer connects to one host of a state directory: the process that it reaches first. The next host there may
// have other settings, which a client must not mistake for those that it has seen.
type SocketDialer struct {
	state string
	pid   atomic.Int32
}

// NewSocketDialer returns a dialer that has reached no host yet.
func NewSocketDialer(state string) *SocketDialer { return &SocketDialer{state: state} }

// Dial connects, if the host is run by this user, root or the directory's owner.
func (d *SocketDialer) Dial(ctx context.Context) (net.Conn, error) {
	connection, err := throughDirectory(d.state, func(address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address)
	})
	if err != nil {
		return nil, err
	}
	peer, err := peerOf(connection)
	if owner, _ := ownerOf(d.state); err == nil && !isTrusted(peer) && int(peer.Uid) != owner {
		err = fmt.Errorf("the socket in %s is served by %s", d.state, userName(int(peer.Uid)))
	}
	if err == nil && !d.pid.CompareAndSwap(0, peer.Pid) && d.pid.Load() != peer.Pid {
		err = errors.New("another host has taken over")
	}
	if err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	return connection, nil
}

func isTrusted(peer *unix.Ucred) bool { return peer.Uid == 0 || int(peer.Uid) == os.Geteuid() }

// peerOf returns who is at the other end of a socket, which is this process for a connection within it.
func peerOf(connection net.Conn) (peer *unix.Ucred, err error) {
	socket, isSocket := connection.(*net.UnixConn)
	if !isSocket {
		return &unix.Ucred{Uid: uint32(os.Geteuid())}, nil
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(controlErr, err)
}

// socketListener lets in the host's own user and root.
type socketListener struct {
	*net.UnixListener
	path string
}

// listenOnSocket is called with the journal open, so any socket that is there is a dead host's.
func listenOnSocket(state string) (net.Listener, error) {
	path := filepath.Join(state, socketName)
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(path) // listening says so if it stays
	}
	listener, err := throughDirectory(state, func(address string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: address})
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	listener.SetUnlinkOnClose(false) // its address no longer leads there
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return socketListener{listener, path}, nil
}

func (l socketListener) Accept() (net.Conn, error) {
	for {
		connection, err := l.UnixListener.Accept()
		if err != nil {
			return nil, err
		}
		if peer, err := peerOf(connection); err == nil && isTrusted(peer) {
			return connection, nil
		}
		_ = connection.Close()
	}
}

func (l socketListener) Close() error {
	if err := l.UnixListener.Close(); err != nil {
		return err
	}
	return os.Remove(l.path)
}

// pipeListener accepts connections from within the process.
type pipeListener struct {
	connections chan net.Conn
	closed      chan struct{}
	closeOnce   sync.Once
}

func newPipeListener() *pipeListener {
	return &pipeListener{connections: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *pipeListener) dial(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.connections <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case connection := <-l.connections:
		return connection, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }
