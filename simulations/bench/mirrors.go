package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/relay"
)

// mirrorPatience is how long anything may take to reach a standby.
const mirrorPatience = 30 * time.Minute

// A mirror is a source, a target, and the processes that keep the two in step over the loopback interface.
type mirror struct {
	dir, source, target string
	// link is nil unless the connections pass through a relay.
	link    *relay.Relay
	stops   []func() error
	primary *site
	standby *site
}

// withMirror gives a row a new target for a source, or with "" a new source as well.
func (b *bench) withMirror(source string, use func(*mirror) error) (err error) {
	m := &mirror{source: source}
	if m.dir, err = b.freshDir(); err != nil {
		return err
	}
	if m.target = filepath.Join(m.dir, "target"); source == "" {
		m.source = filepath.Join(m.dir, "source")
	}
	defer func() {
		for _, stop := range slices.Backward(m.stops) {
			err = errors.Join(err, stop())
		}
	}()
	if err := errors.Join(os.MkdirAll(m.source, 0o755), os.Mkdir(m.target, 0o755)); err != nil {
		return err
	}
	return use(m)
}

// launch starts a server, and returns the means to stop it before the row ends.
func (m *mirror) launch(cmd *exec.Cmd) (stop func() error, err error) {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop = func() error {
		if cmd.ProcessState != nil {
			return nil
		}
		// Some servers exit with a failure when they are told to stop.
		err := cmd.Process.Signal(syscall.SIGTERM)
		if _ = cmd.Wait(); err != nil {
			return fmt.Errorf("%v: %w\n%.2000s", cmd, err, output.Bytes())
		}
		return nil
	}
	m.stops = append(m.stops, stop)
	return stop, nil
}

// relayTo returns the address of a relay to a server.
func (m *mirror) relayTo(address string, roundTrip time.Duration) (_ string, err error) {
	if m.link, err = relay.Start(address, roundTrip); err != nil {
		return "", err
	}
	m.stops = append(m.stops, func() error { m.link.Close(); return nil })
	return m.link.Address(), nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// poll returns once a condition holds.
func poll(ctx context.Context, pause time.Duration, holds func() bool) error {
	began := time.Now()
	for !holds() {
		if time.Since(began) > mirrorPatience || ctx.Err() != nil {
			return errors.Join(errors.New("gave up waiting"), ctx.Err())
		}
		// Go's own sleep lasts a millisecond at least.
		wait := syscall.NsecToTimespec(pause.Nanoseconds())
		_ = syscall.Nanosleep(&wait, nil)
	}
	return nil
}

// A site is one of the two daemons.
type site struct {
	daemon
	// serve makes the command that runs it.
	serve func() *exec.Cmd
	stop  func() error
}

func (m *mirror) startSite(ctx context.Context, s *site) (err error) {
	s.supervisor, s.status = s.serve(), api.Status{}
	if s.stop, err = m.launch(s.supervisor); err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err = poll(starting, 20*time.Millisecond, func() bool {
		text, _ := s.command(ctx, "status", "--json").Output() // it fails until the daemon is there
		return json.Unmarshal(text, &s.status) == nil && s.status.Daemon
	})
	return err
}

// pairOptions vary a pair of daemons.
type pairOptions struct {
	relayed   bool
	roundTrip time.Duration
	// replication has the keys of the dataset's section of that name.
	replication string
	// writer gives the primary the module in writer.go.
	writer bool
}

// pair starts a primary and its standby. The source's replication is connected, and paused.
func (m *mirror) pair(ctx context.Context, program string, options pairOptions) error {
	first, errFirst := freeAddress()
	second, errSecond := freeAddress()
	advertised, err := second, errors.Join(errFirst, errSecond)
	if err == nil && options.relayed {
		advertised, err = m.relayTo(second, options.roundTrip)
	}
	m.primary, m.standby = &site{daemon: daemon{program: program, dir: m.dir + "/primary"}}, &site{daemon: daemon{program: program, dir: m.dir + "/standby"}}
	for s, text := range map[*site]string{
		m.primary: fmt.Sprintf("host: {name: primary, listen: %q}\ndatasets: [{name: d, paths: [%q], replicate: true, replication: {%s}}]\n",
			first, m.source, options.replication),
		m.standby: fmt.Sprintf("host: {name: standby, listen: %q, advertise: %q}\nreplicas: [{dataset: d, path: %q}]\n", second, advertised, m.target),
	} {
		s.serve = func() *exec.Cmd { return s.command(context.WithoutCancel(ctx), "serve") }
		err = errors.Join(err, os.Mkdir(s.dir, 0o700), os.WriteFile(filepath.Join(s.dir, "holdfast.yaml"), []byte(text), 0o600))
	}
	if options.writer {
		m.primary.serve = func() *exec.Cmd { return writerCommand(m.primary.dir) }
	}
	if err != nil {
		return err
	}
	if err := m.startSite(ctx, m.primary); err != nil {
		return err
	}
	token, err := m.primary.command(ctx, "invite", "standby").Output()
	if err = errors.Join(err, execute(m.primary.command(ctx, "replica", "pause"))); err != nil {
		return err
	}
	if err := execute(m.standby.command(ctx, "join", strings.TrimSpace(string(token)))); err != nil {
		return err
	}
	if err := m.startSite(ctx, m.standby); err != nil {
		return err
	}
	err = poll(ctx, 20*time.Millisecond, func() bool {
		text, _ := m.standby.command(ctx, "replica", "--json").Output()
		return bytes.Contains(text, []byte(`"state":"paused"`))
	})
	return err
}

// firstCopy times the copy that a pair makes when it is resumed, until wait has seen it on the standby's disk.
func (m *mirror) firstCopy(ctx context.Context) (sample, error) {
	syscall.Sync()
	began := time.Now()
	err := errors.Join(execute(m.primary.command(ctx, "replica", "resume")), execute(m.primary.command(ctx, "wait")))
	syscall.Sync()
	return sample{elapsed: time.Since(began)}, err
}

// rsyncDaemon serves the target, and returns its URL.
func (m *mirror) rsyncDaemon(ctx context.Context) (string, error) {
	address, err := freeAddress()
	_, port, _ := net.SplitHostPort(address)
	file := filepath.Join(m.dir, "rsyncd.conf")
	text := fmt.Sprintf("use chroot = no\nreverse lookup = no\nmunge symlinks = no\nlog file = /dev/null\n[target]\npath = %s\nread only = no\n", m.target)
	if os.Getuid() == 0 {
		text += "uid = 0\ngid = 0\n"
	}
	if err = errors.Join(err, os.WriteFile(file, []byte(text), 0o600)); err != nil {
		return "", err
	}
	if _, err := m.launch(exec.Command("rsync", "--daemon", "--no-detach", "--address=127.0.0.1", "--port="+port, "--config="+file)); err != nil {
		return "", fmt.Errorf("%w; install Debian's rsync", err)
	}
	url := "rsync://" + address + "/target/"
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err = poll(starting, 20*time.Millisecond, func() bool { return exec.CommandContext(ctx, "rsync", url).Run() == nil })
	return url, err
}

// lsyncd returns once it has made its first copy, and is watching.
func (m *mirror) lsyncd(ctx context.Context) error {
	url, err := m.rsyncDaemon(ctx)
	file, log := filepath.Join(m.dir, "lsyncd.lua"), filepath.Join(m.dir, "lsyncd.log")
	text := fmt.Sprintf("settings{nodaemon=true, logfile=%q}\nsync{default.rsync, source=%q, target=%q, delay=0, rsync={archive=true}}\n", log, m.source, url)
	if err = errors.Join(err, os.WriteFile(file, []byte(text), 0o600)); err != nil {
		return err
	}
	if _, err := m.launch(exec.Command("lsyncd", file)); err != nil {
		return fmt.Errorf("%w; install Debian's lsyncd", err)
	}
	err = poll(ctx, 20*time.Millisecond, func() bool {
		text, _ := os.ReadFile(log)
		return bytes.Contains(text, []byte("finished"))
	})
	return err
}

// requireEqual fails if the target is not a copy of the source.
func (m *mirror) requireEqual(ctx context.Context) error {
	return execute(exec.CommandContext(ctx, "diff", "--recursive", "--brief", "--no-dereference", "--exclude=.holdfast-replica", m.source, m.target))
}
