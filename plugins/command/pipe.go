package command

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// lingerMax is how long a child that a program left running can put off the end of the program's output.
const lingerMax = 100 * time.Millisecond

// A Pipe gives all that a program has written, however late it is read, and then ends although a child still has it open.
type Pipe struct {
	file *os.File
	// late says that the program has exited a while ago, and left is how much of what the pipe then held is unread.
	late bool
	left int
}

// NewPipe also returns the end for the program, which the caller closes once that has started.
func NewPipe() (_ *Pipe, theirs *os.File, err error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	return &Pipe{file: ours}, theirs, nil
}

// Exited says that the program has ended. It is called once, and may be called during a Read.
func (p *Pipe) Exited() {
	_ = p.file.SetReadDeadline(time.Now().Add(lingerMax)) // it may be closed already
}

func (p *Pipe) Read(buffer []byte) (int, error) {
	if !p.late {
		count, err := p.file.Read(buffer)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return count, err
		}
		if p.left, err = p.unread(); err != nil {
			return 0, err
		}
		p.late, _ = true, p.file.SetReadDeadline(time.Time{}) // if it is closed, the read says so
	}
	if p.left == 0 {
		return 0, io.EOF
	}
	count, err := p.file.Read(buffer[:min(len(buffer), p.left)])
	p.left -= count
	return count, err
}

func (p *Pipe) unread() (count int, err error) {
	raw, err := p.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	closed := raw.Control(func(fd uintptr) { count, err = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	return count, errors.Join(closed, err)
}

// Close interrupts a Read.
func (p *Pipe) Close() error { return p.file.Close() }

// Gather returns the end of a pipe for a program, which the caller closes once that has started. What the program writes
// there goes to a writer. Once it has exited, finish waits for the last of that.
func Gather(to io.Writer) (theirs *os.File, finish func(), err error) {
	pipe, theirs, err := NewPipe()
	if err != nil {
		return nil, nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer pipe.Close()
		_, _ = io.Copy(to, pipe) // only the output is lost
		close(copied)
		// The pipe is read for as long as anybody has it open, so that a child left running meets no SIGPIPE.
		_, _ = io.Copy(io.Discard, pipe.file)
	}()
	return theirs, func() { pipe.Exited(); <-copied }, nil
}
