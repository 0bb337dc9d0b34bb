package pages

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/holdfast/holdfast/storage/pages/wire"
)

// WindowPages may be in flight on one lane without an acknowledgement. That is 64 MiB, which fills 10 Gbit/s at 50 ms.
// They take no memory: the connection's own buffers hold the sender back first.
const WindowPages = 1024

// Lane is one connection to the standby, for one task at a time. A small change on one lane overtakes a long transfer on
// another. After any error the lane is of no more use; closing the connection interrupts a call.
type Lane struct {
	sender *Sender
	conn   meteredConn
	reader *wire.Reader
	writer *wire.Writer
	// written and acknowledged count pages. The operation that sent page number refused has failed.
	written, acknowledged, refused uint64
	broken                         error
}

// Connect greets the standby. The connection must be able to hold 64 KiB that have not been read.
func (s *Sender) Connect(conn io.ReadWriter) (*Lane, error) {
	l := &Lane{sender: s, conn: meteredConn{Sender: s, conn: conn, ctx: context.Background()}}
	l.reader, l.writer = wire.NewReader(&l.conn), wire.NewWriter(&l.conn, s.options.Compression)
	hello, err := ask[*wire.Hello](l, &wire.Hello{})
	if err != nil {
		return nil, err
	}
	if s.instance.Swap(hello.Instance) != hello.Instance {
		s.doubts.Add(1)
	}
	return l, nil
}

// use runs one call on the lane.
func (l *Lane) use(ctx context.Context, call func() error) error {
	if l.broken == nil {
		l.conn.ctx = ctx
		l.broken = call()
	}
	return l.broken
}

// ask sends a message and returns the answer.
func ask[Answer wire.Message](l *Lane, question wire.Message) (answer Answer, err error) {
	if err := l.writer.Write(question); err != nil {
		return answer, err
	}
	return await[Answer](l)
}

// await sends what has been written, and returns the answer.
func await[Answer wire.Message](l *Lane) (answer Answer, err error) {
	if err := l.writer.Flush(); err != nil {
		return answer, err
	}
	message, err := l.next()
	if err != nil {
		return answer, err
	}
	answer, expected := message.(Answer)
	if !expected {
		return answer, wire.Malformed("the standby sent %T in place of %T", message, answer)
	}
	return answer, nil
}

// next returns the next message that is not an acknowledgement.
func (l *Lane) next() (wire.Message, error) {
	for {
		if message, err := l.receive(); err != nil || message != nil {
			return message, err
		}
	}
}

// receive returns nil for an acknowledgement.
func (l *Lane) receive() (wire.Message, error) {
	message, err := l.reader.Read()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("the standby closed the connection: %w", err)
	}
	switch message := message.(type) {
	case *wire.Refusal:
		return nil, fmt.Errorf("the standby refused: %s", message.Reason)
	case *wire.Ack:
		if message.Pages <= l.acknowledged || message.Pages > l.written {
			return nil, wire.Malformed("the standby acknowledged page %d of %d", message.Pages, l.written)
		}
		if l.acknowledged = message.Pages; message.Failed {
			l.refused = message.Pages
		}
		if options := &l.sender.options; options.OnlyIfSlow && message.Prompt {
			l.writer.SetCompression(wire.None)
		} else {
			l.writer.SetCompression(options.Compression)
		}
		return nil, nil
	}
	return message, err
}

// sendPage waits for room in the window first.
func (l *Lane) sendPage(page *wire.Page) error {
	for l.written-l.acknowledged >= WindowPages {
		if err := l.writer.Flush(); err != nil {
			return err
		}
		if message, err := l.receive(); err != nil {
			return err
		} else if message != nil {
			return wire.Malformed("the standby sent %T unasked", message)
		}
	}
	l.written++
	return l.writer.Write(page)
}

// meteredConn counts bytes, and keeps to the bandwidth limit.
type meteredConn struct {
	*Sender
	conn io.ReadWriter
	ctx  context.Context
}

func (m *meteredConn) Read(buffer []byte) (int, error) {
	size, err := m.conn.Read(buffer)
	m.received.Add(uint64(size))
	return size, err
}

// Write takes the allowance in small pieces, so that lanes take turns.
func (m *meteredConn) Write(data []byte) (written int, err error) {
	for err == nil && written < len(data) {
		piece := data[written:]
		if m.limiter != nil {
			piece = piece[:min(len(piece), m.limiter.Burst())]
			now := m.options.Now()
			if delay := m.limiter.ReserveN(now, len(piece)).DelayFrom(now); delay > 0 {
				if err := m.options.Sleep(m.ctx, delay); err != nil {
					return written, err
				}
			}
		}
		var size int
		size, err = m.conn.Write(piece)
		written += size
		m.sent.Add(uint64(size))
	}
	return written, err
}
