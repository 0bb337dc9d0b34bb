// Package packaging_test installs Holdfast as its users do, and follows the manual's commands as they are written.
package packaging_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

// The machine's clone, and the version of its package.
const (
	checkout = "/srv/checkout"
	released = "v9.8.7"
)

func output(t *testing.T, dir string, line ...string) string {
	t.Helper()
	command := exec.Command(line[0], line[1:]...)
	command.Dir, command.Stderr = dir, t.Output()
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("%q: %v", line, err)
	}
	return strings.TrimSpace(string(printed))
}

// publish makes a repository of what a commit of the working tree would hold.
func publish(t *testing.T) string {
	t.Helper()
	origin := t.TempDir()
	output(t, origin, "git", "init", "--quiet")
	// The new repository does the listing, so the tree need not be one that git trusts, or any at all.
	names := output(t, "..", "git", "--git-dir", origin+"/.git", "--work-tree", ".", "ls-files", "--others", "--exclude-standard", "-z")
	for name := range strings.SplitSeq(names, "\x00") {
		info, err := os.Stat(filepath.Join("..", name))
		if err != nil || info.IsDir() {
			continue
		}
		text, err := os.ReadFile(filepath.Join("..", name))
		must(t, err)
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(origin, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(origin, name), text, info.Mode()))
	}
	output(t, origin, "sh", "-ec", "git add -A; git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit -qm all")
	return origin
}

// A block is commands of a page, and the heading that they are under.
type block struct{ heading, script string }

var headingOrBlock = regexp.MustCompile("(?ms)^#+ ([^\n]*)|^```(\\w*)\n(.*?)^```")

func blocksOf(t *testing.T, page string) (blocks []block) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", page))
	must(t, err)
	var heading string
	for _, match := range headingOrBlock.FindAllStringSubmatch(string(text), -1) {
		if match[1] != "" {
			heading = match[1]
		} else if match[2] == "sh" {
			blocks = append(blocks, block{heading, match[3]})
		}
	}
	return blocks
}

// The steps build on each other, on one machine, so the first that fails is the last.
func TestFromACloneToAProtectedServerAndBack(t *testing.T) {
	testbed.NeedRoot(t, "install into namespaces of its own")
	testbed.NeedProgram(t, "git", "make", "man", "systemd-analyze")
	// The machine has no network, so what it builds with is fetched here.
	output(t, "..", "go", "list", "-modfile=packaging/tools/go.mod", "-deps", "tool")
	output(t, "..", "go", "list", "-deps", "./cmd/holdfast", "./packaging/documents")
	origin, goEnv := publish(t), strings.Split(output(t, "..", "go", "env", "GOROOT", "GOCACHE", "GOMODCACHE"), "\n")
	m := boot(t, []string{
		"PATH=" + systemPath + ":" + goEnv[0] + "/bin", "GOCACHE=" + goEnv[1], "GOMODCACHE=" + goEnv[2], "GOFLAGS=" + os.Getenv("GOFLAGS"), "GOPROXY=off",
	}, append(goEnv, origin)...)
	m.asRoot(t, "git clone -q file://"+origin+" "+checkout)

	for _, step := range []struct {
		name string
		run  func(*testing.T, *machine)
	}{
		{"the README's commands work, as root and as a user", followTheReadme},
		{"make install honours PREFIX", installFromTheClone},
		{"init reaches a daemon that was started first", initUnderADaemon},
		{"the getting-started page's commands work", followGettingStarted},
		{"the package has its unit, pages and completions", inspectThePackage},
		{"the tarball has the same program", installFromTheTarball},
		{"a command of another version says so", meetAnotherVersion},
		{"stopping the unit releases an application", stopInsideTheWindow},
		{"an upgrade restarts the daemon and keeps the settings", upgrade},
		{"purging keeps the store", purge},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, m) }) {
			return
		}
	}
}

// neverEnding matches the targets that would run this test again, or until they are interrupted.
var neverEnding = regexp.MustCompile(`(?m)^make (test|simulate|demo)\b`)

func followTheReadme(t *testing.T, m *machine) {
	var scripts []string
	for _, b := range blocksOf(t, "README.md") {
		scripts = append(scripts, neverEnding.ReplaceAllString(b.script, "make --dry-run $1"))
	}
	script := strings.Join(scripts, "")
	m.run(t, 0, checkout, script, "docs@2", "go test")
	m.asRoot(t, "diff -r "+checkout+"/docs /tmp/restored; rm -r /tmp/restored /var/lib/holdfast; cp -r "+checkout+" "+userHome+"; chown -R user1: "+userHome)
	// The user has no share in the build cache, and so goes on with the program that root has built.
	m.run(t, userID, userHome+"/checkout", "export MAKEFLAGS=GOBUILD=:\n"+script+"diff -r docs /tmp/restored; test -d ~/.local/state/holdfast/store", "docs@2")
}

// backUpAndRestore tries an installed program, away from the checkout.
func backUpAndRestore(t *testing.T, m *machine, program string) {
	t.Helper()
	for _, uid := range []int{0, userID} {
		m.run(t, uid, "/", `cd "$(mktemp -d)"; mkdir -p files/inner; head -c 100000 /dev/urandom >files/inner/data; ln -s inner files/link
			`+program+` --state state backup files; `+program+` --state state restore files@1 --to back; diff -r files back`)
	}
}

func installFromTheClone(t *testing.T, m *machine) {
	m.run(t, 0, checkout, "make install PREFIX=/srv/prefix")
	m.asRoot(t, "cat /srv/prefix/lib/systemd/system/holdfast.service; man -M /srv/prefix/share/man holdfast", "ExecStart=/srv/prefix/bin/holdfast serve", "--token-file")
	backUpAndRestore(t, m, "/srv/prefix/bin/holdfast")
}

func initUnderADaemon(t *testing.T, m *machine) {
	m.asRoot(t, `PATH=/srv/prefix/bin:$PATH; systemd-run --unit early --service-type notify holdfast serve
		holdfast init /etc/apt --store /tmp/early; holdfast backup apt; holdfast doctor
		systemctl stop early; rm -r /etc/holdfast /var/lib/holdfast /tmp/early`, "made the administrator", "apt@1", "is running")
}

func followGettingStarted(t *testing.T, m *machine) {
	m.asRoot(t, "mkdir /srv/projects /mnt/usb; echo budget >/srv/projects/budget.txt; mount -t tmpfs usb /mnt/usb")
	m.run(t, userID, userHome, "mkdir Documents; echo letter >Documents/letter.txt")
	var printed strings.Builder
	for _, b := range blocksOf(t, "docs/getting-started.md") {
		switch b.heading {
		case "Install":
			m.run(t, 0, checkout, "export VERSION="+released+"\n"+b.script, "holdfast init")
			m.asRoot(t, "rm -r "+checkout+"/bin; test $(systemctl show -P ActiveState holdfast) = inactive")
		case "As an ordinary user":
			m.run(t, userID, userHome, b.script+"diff -r Documents restored")
		default:
			printed.WriteString(m.asRoot(t, b.script).Stdout)
		}
	}
	testbed.WantIn(t, printed.String(), "systemctl enable --now holdfast", "version "+released+" is running", "  holdfast-trial.txt", "the plan\n")
	m.asRoot(t, "holdfast snapshots --vault usb", "projects@1")
}

func inspectThePackage(t *testing.T, m *machine) {
	m.asRoot(t, `
		test -z "$(systemd-analyze verify holdfast.service 2>&1)"
		for page in holdfast holdfast-restore holdfast.yaml; do test -z "$(man --warnings $page 2>&1 >/dev/null)"; done
		man holdfast-restore
		bash -n /usr/share/bash-completion/completions/holdfast
		test -s /usr/share/zsh/vendor-completions/_holdfast -a -s /usr/share/fish/vendor_completions.d/holdfast.fish
		holdfast config check /etc/holdfast/holdfast.example.yaml
		dpkg-query --show holdfast
		systemctl reload holdfast`, "--overwrite", "holdfast\t9.8.7")
	backUpAndRestore(t, m, "/usr/bin/holdfast")
}

func installFromTheTarball(t *testing.T, m *machine) {
	m.asRoot(t, `mkdir /srv/unpacked; tar -xzf `+checkout+`/dist/holdfast-*.tar.gz -C /srv/unpacked --strip-components=1
		cmp /srv/unpacked/bin/holdfast /usr/bin/holdfast
		chroot /srv/unpacked /bin/holdfast version # where there is no library to load
		cat /srv/unpacked/lib/systemd/system/holdfast.service`, "holdfast "+released, "ExecStart=/usr/local/bin/holdfast serve")
}

func meetAnotherVersion(t *testing.T, m *machine) {
	m.asRoot(t, "/srv/prefix/bin/holdfast snapshots 2>&1", "and the daemon is "+released+"; after an upgrade, restart the daemon", "projects@1")
	m.asRoot(t, "holdfast access tokens create admin | /srv/prefix/bin/holdfast --server https://127.0.0.1:7420 --token-file - snapshots 2>&1",
		"and the daemon is "+released+"; use the same version")
	m.asRoot(t, `test -z "$(holdfast snapshots 2>&1 >/dev/null)"`)
}

// The application's release takes a while, and says whether it was left to finish. Only the unit's stop can end the window.
func stopInsideTheWindow(t *testing.T, m *machine) {
	m.asRoot(t, `mkdir /srv/app; holdfast datasets set app paths=/srv/app schedule=never 'vaults=[]' \
		'plugins=[{type: exec, timeout: 10m, quiesce: [touch, /run/held], unquiesce: [sh, -c, "echo began >>/run/releases; sleep 1; rm -f /run/held; echo ended >>/run/releases"]}]' \
		'hooks=[{when: after-quiesce, command: [sh, -c, "touch /run/inside; exec flock /run/gate true"]}]'
		systemd-run --unit gate flock /run/gate sleep infinity`)
	m.await(t, "test $(flock -n /run/gate true; echo $?) = 1")
	const released = `test ! -e /run/held; test $(grep -c ended /run/releases) -ge 1; rm /run/inside /run/releases`

	m.asRoot(t, "systemd-run --unit backup holdfast backup app")
	m.await(t, "test -e /run/inside")
	m.asRoot(t, `systemctl kill --signal KILL backup; systemctl stop holdfast
		test $(grep -c began /run/releases) = $(grep -c ended /run/releases); test $(systemctl show -P Result holdfast) = success; `+released)

	// The job begins its window again. This time the host is dead before the stop, and cannot wait for the release.
	m.asRoot(t, "systemctl start holdfast")
	m.await(t, "test -e /run/inside")
	m.asRoot(t, `host=$({ holdfast status --json || true; } | grep -oP '"pid":\K\d+'); supervisor=$(systemctl show -P MainPID holdfast)
		kill -KILL $supervisor $host; systemctl stop holdfast; `+released)

	m.asRoot(t, "systemctl stop gate; systemctl start holdfast; holdfast wait; holdfast snapshots app", "application")
}

func upgrade(t *testing.T, m *machine) {
	m.asRoot(t, `echo '# mine' | tee -a /etc/holdfast/*.yaml; before=$(systemctl show -P MainPID holdfast)
		dpkg -i `+checkout+`/dist/holdfast_*.deb
		systemctl is-active holdfast; test $(systemctl show -P MainPID holdfast) != $before
		test $(cat /etc/holdfast/*.yaml | grep -c '# mine') = 2`)
}

func purge(t *testing.T, m *machine) {
	m.asRoot(t, `dpkg -r holdfast; test $(systemctl show -P MainPID holdfast) = 0
		dpkg -P holdfast; test ! -e /usr/bin/holdfast -a ! -L /etc/systemd/system/multi-user.target.wants/holdfast.service
		/srv/unpacked/bin/holdfast restore projects@latest --to /srv/back; diff -r /srv/projects /srv/back
		/srv/unpacked/bin/holdfast verify --vault usb; /srv/unpacked/bin/holdfast access users`, "admin")
}
