// Package process starts plug-ins as processes, and finds and ends those that an earlier host has left.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/plugins"
	"github.com/holdfast/holdfast/plugins/command"
	"github.com/holdfast/holdfast/plugins/protocol"
)

// Name is the zeroth argument by which this program knows that it is to be a plug-in's process. The first is the
// plug-in's type, and the second its directory.
const Name = "holdfast-plugin"

const (
	// cancelGrace is more than a guard takes to give up on an operation.
	cancelGrace = 5 * time.Second
	// exitGrace is how long a process has to exit by itself.
	exitGrace    = 3 * time.Second
	wakeInterval = 100 * time.Millisecond
)

// A Process is a plug-in at the other end of two pipes.
type Process struct {
	client *protocol.Client
	link   *link
	// staying says that the process still has a hold to see to, and so is not to be ended.
	staying atomic.Bool
}

// Start runs this same program as the process of a plug-in. That has a session of its own, so that neither a terminal
// nor a signal to the host's group reaches it. Its directory tells it from every other.
func Start(pluginType, directory, workingDirectory string) (*Process, error) {
	if _, err := os.Stat(workingDirectory); err != nil {
		workingDirectory = "/"
	}
	// The running program and not its file, which an upgrade may have replaced.
	child := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{Name, pluginType, directory}, Dir: workingDirectory,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	return start(child, "its process", cancelGrace, func() { killSession(directory) })
}

// StartExecutable runs a program that speaks the protocol. It cannot be asked to cancel, so its group is killed.
func StartExecutable(line []string) (*Process, error) {
	child := exec.Command(line[0], line[1:]...)
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return start(child, line[0], 0, func() {})
}

func start(child *exec.Cmd, name string, grace time.Duration, killRest func()) (*Process, error) {
	l := &link{child: child, name: name, killRest: killRest, exited: make(chan struct{})}
	l.log.Store(slog.New(slog.DiscardHandler))
	l.lines = command.NewLines(plugins.NewLogger(func(level slog.Level, text string) { l.log.Load().Log(context.Background(), level, text) }))
	output, theirs, err := command.NewPipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	remarks, finishRemarks, err := command.Gather(l.lines)
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	defer remarks.Close()
	child.Stdout, child.Stderr = theirs, remarks
	if l.input, err = child.StdinPipe(); err == nil {
		err = child.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", name, err), output.Close())
	}
	l.output, l.reader = output, protocol.NewReader(output)
	go l.wait(finishRemarks)
	return &Process{client: protocol.NewClient(l, grace), link: l}, nil
}

// Perform implements plugins.Performer.
func (p *Process) Perform(ctx context.Context, operation plugins.Operation, call *plugins.Call) (plugins.Result, error) {
	p.link.log.Store(call.Log)
	if operation == plugins.Unquiesce {
		defer p.link.keepAwake()()
	}
	defer context.AfterFunc(ctx, p.link.wake)()
	result, err := p.client.Perform(ctx, operation, call)
	if operation == plugins.Quiesce || operation == plugins.Unquiesce {
		p.staying.Store(operation == plugins.Quiesce || err != nil)
	}
	return result, err
}

// Kill ends the process at once, and the commands that it is running.
func (p *Process) Kill() {
	p.client.Leave()
	p.client.End(errors.New(p.link.name + " was killed"))
}

// Close closes the process's input, at which it exits. One that still has a hold is left to see to that.
func (p *Process) Close() error {
	p.client.Leave()
	_ = p.link.input.Close() // it is closed already if the process has exited
	if p.link.wake(); p.staying.Load() {
		return nil
	}
	select {
	case <-p.link.exited:
	case <-time.After(exitGrace):
		p.Kill()
	}
	return nil
}

// link implements protocol.Link.
type link struct {
	child    *exec.Cmd
	name     string
	killRest func()
	input    io.WriteCloser
	output   *command.Pipe
	reader   protocol.Reader
	lines    *command.Lines
	log      atomic.Pointer[slog.Logger]

	exited chan struct{}
	mu     sync.Mutex
	status error
	reaped bool
}

func (l *link) wait(finishRemarks func()) {
	_ = l.child.Wait() // its state says more
	finishRemarks()
	status := fmt.Errorf("%s ended with %v", l.name, l.child.ProcessState)
	if last := l.lines.Finish(); last != "" {
		status = fmt.Errorf("%w: %s", status, last)
	}
	l.mu.Lock()
	l.status, l.reaped = status, true
	l.mu.Unlock()
	close(l.exited)
	l.output.Exited()
}

// Send leaves it to Receive to say why a process has stopped reading.
func (l *link) Send(request protocol.Request) error {
	if err := protocol.Write(l.input, request); !errors.Is(err, syscall.EPIPE) && !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

func (l *link) Receive() (protocol.Message, error) {
	message, err := l.reader.Message()
	if !errors.Is(err, io.EOF) {
		return message, err
	}
	select {
	case <-l.exited:
		return message, l.status
	case <-time.After(exitGrace):
		return message, fmt.Errorf("%s closed its output", l.name)
	}
}

// wake continues a process that somebody has stopped, which must not keep an application waiting.
func (l *link) wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.reaped {
		_ = syscall.Kill(-l.child.Process.Pid, syscall.SIGCONT) // it may have exited just now
	}
}

func (l *link) keepAwake() (stop func()) {
	done := make(chan struct{})
	go func() {
		for tick := time.Tick(wakeInterval); ; {
			l.wake()
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}

// Abort spares what a process that has exited well has left running: that may be a service that it started.
func (l *link) Abort() {
	l.mu.Lock()
	orderly := l.reaped && l.child.ProcessState.Success()
	if !orderly {
		// The id of a group is not given out again while the group has members.
		_ = syscall.Kill(-l.child.Process.Pid, syscall.SIGKILL)
	}
	l.mu.Unlock()
	if !orderly {
		l.killRest()
	}
	_ = errors.Join(l.input.Close(), l.output.Close()) // either may be closed already
}
