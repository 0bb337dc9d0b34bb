package testbed

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Nobody is the user and group id of an ordinary user who owns nothing.
const Nobody = 65534

// Holdfast says how to run the binary. It sees no environment but Env, and no configuration of the machine's.
type Holdfast struct {
	// State is the state directory. Only a command that names a --store may do without.
	State string
	Dir   string
	Env   []string
	// UID, unless 0, is the user and group to run as.
	UID uint32
	// Program, unless empty, is run in place of the holdfast binary.
	Program string
}

// Result is how a command ended.
type Result struct {
	Args           []string
	Status         int // -1 if a signal killed it
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("holdfast %q: exit status %d\nstdout: %s\nstderr: %s", r.Args, r.Status, r.Stdout, r.Stderr)
}

// Run runs a command to its end.
func (h Holdfast) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return h.Start(t, args...).Wait()
}

// Must runs a command, and fails the test unless that exits with 0.
func (h Holdfast) Must(t testing.TB, args ...string) Result {
	t.Helper()
	result := h.Run(t, args...)
	if result.Status != 0 {
		t.Fatal(result)
	}
	return result
}

// Process is a command that has been started. It is killed if it outlives the test.
type Process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

// Start starts a command.
func (h Holdfast) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	if h.Program == "" {
		h.Program = Binary(t)
	}
	p := &Process{t: t, command: exec.Command(h.Program, args...), ended: make(chan struct{})}
	p.command.Dir, p.command.Stdout, p.command.Stderr = h.Dir, &p.stdout, &p.stderr
	p.command.Env = append([]string{"HOLDFAST_CONFIG=" + os.DevNull, "HOLDFAST_STATE=" + h.State}, h.Env...)
	if options, set := os.LookupEnv("GORACE"); set { // a Program may be the test itself
		p.command.Env = append(p.command.Env, "GORACE="+options)
	}
	if h.UID != 0 {
		NeedRoot(t, "run as another user")
		p.command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: h.UID, Gid: h.UID}}
	}
	must(t, p.command.Start())
	go func() {
		_ = p.command.Wait() // Wait reports the status
		close(p.ended)
	}()
	t.Cleanup(func() { p.Kill() })
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Stdout returns what the command has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the command has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Ended says whether the command has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Signal sends a signal, and fails the test if the command has ended already.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.command.Process.Signal(signal); err != nil {
		p.t.Fatalf("%v: %v", err, p.Wait())
	}
}

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() Result {
	_ = p.command.Process.Kill() // it may have ended
	return p.Wait()
}

// Wait waits for the command's end. One that hangs is made to show its goroutines.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		_ = p.command.Process.Signal(syscall.SIGQUIT) // it may just have ended
		<-p.ended
		p.t.Fatalf("holdfast %q did not end:\n%s", p.command.Args[1:], p.Stderr())
	}
	return Result{p.command.Args[1:], p.command.ProcessState.ExitCode(), p.Stdout(), p.Stderr()}
}

// output can be read while a command writes it.
type output struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.String()
}
