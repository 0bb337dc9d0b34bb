package packaging_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/holdfast/holdfast/simulations/testbed"
)

var must = testbed.Check

// A machine is this system as a test may spoil it: an overlay whose changes stay in memory, with a network, processes and a
// systemd of its own. testdata/boot makes it.
type machine struct {
	// pid is that of its systemd, as seen from outside.
	pid int
	env []string
}

// boot starts a machine that shares some directories with this one.
func boot(t *testing.T, env []string, shared ...string) *machine {
	t.Helper()
	testbed.NeedRoot(t, "install into namespaces of its own")
	testbed.NeedProgram(t, "unshare", "nsenter", "setpriv", "systemctl", "dpkg", "useradd")
	args := append([]string{"testdata/boot", newControlGroup(t), t.TempDir()}, shared...)
	running := testbed.Holdfast{Program: "sh", Env: []string{"PATH=" + systemPath}}.Start(t, args...)
	m := &machine{env: env}
	testbed.WaitFor(t, "the machine to start", func() bool {
		if running.Ended() {
			testbed.Unavailable(t, "needs to run systemd in namespaces of its own: %v", running.Wait())
		}
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", running.PID()))
		m.pid, _ = strconv.Atoi(strings.TrimSpace(string(children)))
		// Nothing is run there before this file shows that its root is the overlay.
		_, err := os.Stat(fmt.Sprintf("/proc/%d/root/run/holdfast-test-machine", m.pid))
		return err == nil && m.try(t, 0, "/", "systemctl is-active multi-user.target").Status == 0
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(m.try(t, 0, "/", "journalctl --no-pager --lines 80").Stdout)
		}
	})
	return m
}

// newControlGroup makes one below the test's own, so that the machine's systemd sees no other.
func newControlGroup(t *testing.T) string {
	t.Helper()
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2"))
	own, ownErr := os.ReadFile("/proc/self/cgroup")
	_, path, found := strings.Cut(string(own), "0::")
	if err != nil || ownErr != nil || !found || len(mounts) == 0 {
		testbed.Unavailable(t, "needs cgroup2, for systemd")
	}
	group, err := os.MkdirTemp(filepath.Join(mounts[0].Mountpoint, strings.TrimSpace(path)), "holdfast-test-") //nolint:usetesting // it is no temporary directory
	if err != nil {
		testbed.Unavailable(t, "needs a cgroup of its own: %v", err)
	}
	t.Cleanup(func() {
		testbed.WaitFor(t, "the machine's cgroups to empty", func() bool {
			return exec.Command("find", group, "-depth", "-type", "d", "-delete").Run() == nil
		})
	})
	return group
}

const (
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// testdata/boot makes this account.
	userID, userHome = 4242, "/home/user1"
	// buildPatience allows for a build cache that is empty.
	buildPatience = 8 * time.Minute
)

// try runs a script on the machine, which stops at the first command that fails.
func (m *machine) try(t *testing.T, uid int, dir, script string) testbed.Result {
	t.Helper()
	home, id := "/root", strconv.Itoa(uid)
	if uid != 0 {
		home = userHome
	}
	args := []string{"--target", strconv.Itoa(m.pid), "--mount", "--net", "--pid", "--ipc", "--uts", "--root", "--setuid", id, "--setgid", id}
	args = append(append(args, "env", "--ignore-environment", "--chdir", dir, "HOME="+home), m.env...)
	ctx, cancel := context.WithTimeout(context.Background(), buildPatience)
	defer cancel()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, "nsenter", append(args, "bash", "-euxo", "pipefail", "-c", script)...)
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Minute
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return testbed.Result{Args: []string{script}, Status: command.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

func (m *machine) run(t *testing.T, uid int, dir, script string, phrases ...string) testbed.Result {
	t.Helper()
	result := m.try(t, uid, dir, script).Want(t, 0)
	testbed.WantIn(t, result.Stdout, phrases...)
	return result
}

func (m *machine) asRoot(t *testing.T, script string, phrases ...string) testbed.Result {
	t.Helper()
	return m.run(t, 0, "/", script, phrases...)
}

func (m *machine) await(t *testing.T, condition string) {
	t.Helper()
	testbed.WaitFor(t, condition, func() bool { return m.try(t, 0, "/", condition).Status == 0 })
}
