package testbed

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Daemon is "holdfast serve" that has been started. It is stopped when the test ends.
type Daemon struct {
	// Holdfast runs commands with the daemon's state and configuration file.
	Holdfast
	// Supervisor is the process that was started.
	Supervisor *Process
	ConfigFile string
	// URL is that of the HTTPS API. Each host has a new port, and Await notes it.
	URL string
	// HostPID is the host that last answered Await.
	HostPID int

	t testing.TB
}

// Serve starts a daemon with the text of a configuration file, and returns once it answers. Without a State it gets a
// new one.
func (h Holdfast) Serve(t testing.TB, config string) *Daemon {
	t.Helper()
	d := h.PrepareDaemon(t, config)
	d.Up()
	return d
}

// PrepareDaemon is Serve that starts nothing yet.
func (h Holdfast) PrepareDaemon(t testing.TB, config string) *Daemon {
	t.Helper()
	dir := OpenDir(t)
	must(t, os.Chown(dir, cmp.Or(int(h.UID), -1), -1))
	d := &Daemon{Holdfast: h, ConfigFile: filepath.Join(dir, "holdfast.yaml"), t: t}
	d.State = cmp.Or(h.State, filepath.Join(dir, "state"))
	d.Env = append(slices.Clone(h.Env), "HOLDFAST_CONFIG="+d.ConfigFile)
	d.Configure(config)
	return d
}

// Configure writes the configuration file, and reloads nothing. A text without a "host:" section gets one that listens on
// a free port of the loopback interface; one with it must see to that itself.
func (d *Daemon) Configure(config string) {
	d.t.Helper()
	if !strings.Contains("\n"+config, "\nhost:") {
		config = "host: {listen: \"127.0.0.1:0\"}\n" + config
	}
	WriteFile(d.t, d.ConfigFile, config, 0o644) // the daemon may be another user's
}

// Up is Launch and Await.
func (d *Daemon) Up() {
	d.t.Helper()
	d.Launch()
	d.Await()
}

// Launch starts the supervisor, for the first time or after Stop, and does not wait.
func (d *Daemon) Launch(flags ...string) {
	d.t.Helper()
	supervisor := d.Start(d.t, append([]string{"serve"}, flags...)...)
	d.Supervisor = supervisor
	d.t.Cleanup(func() {
		_ = supervisor.command.Process.Signal(syscall.SIGTERM) // it may have ended
		if supervisor.Wait(); d.t.Failed() {
			d.t.Logf("the daemon's log:\n%s", supervisor.Stderr())
		}
	})
}

// Await returns once a host answers that has not done so before.
func (d *Daemon) Await() {
	d.t.Helper()
	var status struct {
		PID int
		URL string
	}
	WaitFor(d.t, "the daemon to answer", func() bool {
		if d.Supervisor.Ended() {
			d.t.Fatal(d.Supervisor.Wait())
		}
		// It exits with 1 if something needs a person, and has no pid if it found no daemon.
		err := json.Unmarshal([]byte(d.Run(d.t, "status", "--json").Stdout), &status)
		return err == nil && status.PID != 0 && status.PID != d.HostPID
	})
	d.HostPID, d.URL = status.PID, status.URL
}

// SignalHost sends a signal to the host, and not to its supervisor.
func (d *Daemon) SignalHost(signal syscall.Signal) {
	d.t.Helper()
	if d.HostPID == 0 {
		d.t.Fatal("no host has answered yet")
	}
	must(d.t, syscall.Kill(d.HostPID, signal))
}

// CrashHost is kill -9 of the host, and returns once the next one answers.
func (d *Daemon) CrashHost() {
	d.t.Helper()
	d.SignalHost(syscall.SIGKILL)
	d.Await()
}

// Freeze stops the host until it is thawed, which the end of the test does at the latest. It stops the supervisor too,
// which would otherwise replace the host in a test that takes long.
func (d *Daemon) Freeze() (thaw func()) {
	d.t.Helper()
	d.Supervisor.Signal(syscall.SIGSTOP)
	d.SignalHost(syscall.SIGSTOP)
	thaw = sync.OnceFunc(func() {
		d.SignalHost(syscall.SIGCONT)
		d.Supervisor.Signal(syscall.SIGCONT)
	})
	d.t.Cleanup(thaw)
	return thaw
}

// Kill is kill -9 of both processes.
func (d *Daemon) Kill() {
	d.t.Helper()
	d.Supervisor.Signal(syscall.SIGSTOP) // or it would start another host
	d.SignalHost(syscall.SIGKILL)
	d.Supervisor.Kill()
}

// Get returns what the API answers on the socket, and fails the test unless the status is 200.
func (d *Daemon) Get(path string) string {
	d.t.Helper()
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(d.State, "socket"))
	}
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	reply, err := client.Get("http://holdfast" + path)
	must(d.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if must(d.t, err); reply.StatusCode != http.StatusOK {
		d.t.Fatalf("%s: %s: %s", path, reply.Status, body)
	}
	return string(body)
}

// Log returns what the supervisor and its hosts have logged so far.
func (d *Daemon) Log() string { return d.Supervisor.Stderr() }

// AwaitLog returns once the log has a text that many times.
func (d *Daemon) AwaitLog(text string, times int) {
	d.t.Helper()
	WaitFor(d.t, "the daemon to log "+text, func() bool { return strings.Count(d.Log(), text) >= times })
}

// Stop is SIGTERM, and fails the test unless the daemon exits with 0.
func (d *Daemon) Stop() {
	d.t.Helper()
	d.Supervisor.Signal(syscall.SIGTERM)
	if result := d.Supervisor.Wait(); result.Status != 0 {
		d.t.Fatal(result)
	}
}
