package quiescing

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/relay"
	"github.com/holdfast/holdfast/simulations/testbed"
)

const password = "correct horse battery"

// A pair is a site, and the daemon whose agent runs its plug-in. The site's host has no daemon.
type pair struct {
	*site
	far         *site
	fingerprint string
}

func newPair(t *testing.T) *pair {
	t.Helper()
	p := &pair{site: newSite(t, "")}
	p.far = newSite(t, p.expand("agent: {allowed_commands: [$R/control, $R/attach], allowed_paths: [$R/there]}"))
	p.far.Up()
	p.write("password", password+"\n")
	p.far.Must(t, "access", "users", "set", "fs1", "--role", "agent", "--password-file", p.path("password"))
	p.fingerprint = testbed.Decode[api.Agent](t, p.far.Must(t, "agent", "--json").Stdout).Fingerprint
	p.configure("1h")
	return p
}

func (p *pair) agent(more string) string {
	return `agent: {url: "` + p.far.URL + `", fingerprint: ` + p.fingerprint + `, user: fs1, password_file: $R/password` + more + `}`
}

func (p *pair) configure(timeout string) {
	p.Configure(p.expand(dataset("timeout: " + timeout + ", " + p.agent(""))))
}

func (p *pair) wantConsistentBackup() {
	p.t.Helper()
	p.Run(p.t, "backup", "app", "--json").Want(p.t, 0, `"consistency":"application"`)
	if p.wantHonestSnapshots(); p.isHeld() {
		p.t.Error("the application is held after a backup")
	}
}

// inWindow returns a backup that waits at the gate.
func (p *pair) inWindow() *testbed.Process {
	p.closeGate("freezing")
	caller := p.Start(p.t, "backup", "app")
	testbed.WaitFor(p.t, "the gate to be reached", func() bool { return p.read("reached") != "" || caller.Ended() })
	return caller
}

func TestAnAgentElsewhere(t *testing.T) {
	cases := map[string]func(*testing.T){}
	for name, run := range map[string]func(*testing.T, *pair){
		"holds the application, and lists what it did":     holdsAndLists,
		"refuses strangers and what it does not allow":     refuses,
		"sends its attachments and asks for storage":       attaches,
		"is reached again when connections drop":           outlastsDrops,
		"releases by itself when its caller is killed":     outlivesCaller,
		"releases by the deadline when its caller stops":   outwaitsCaller,
		"fails the backup when its own host is killed":     diesInWindow,
		"keeps a hold by hand until it is asked to end it": holdsByHand,
	} {
		cases[name] = func(t *testing.T) { run(t, newPair(t)) }
	}
	sideBySide(t, cases)
}

func holdsAndLists(t *testing.T, p *pair) {
	p.wantConsistentBackup()
	p.far.Run(t, "agent", "operations", "--status", "finished", "--json").Want(t, 0, `"operation":"quiesce"`, `"operation":"unquiesce"`, `"user":"fs1"`)
	p.far.Run(t, "events").Want(t, 0, "watchdog.armed", "watchdog.released")

	// Logins are rationed, so the token is kept, until the agent no longer takes it.
	p.wantConsistentBackup()
	token := testbed.Decode[api.Token](t, p.far.Must(t, "access", "tokens", "--json").Stdout)
	p.far.Must(t, "access", "tokens", "revoke", token.ID)
	p.wantConsistentBackup()
	if all := p.Must(t, "events", "--json").Stdout + p.far.Must(t, "events", "--json").Stdout + p.far.Log(); strings.Contains(all, password) {
		t.Error("the password is in a journal or a log")
	}
}

func refuses(t *testing.T, p *pair) {
	p.Must(t, "discover", "app")
	p.write("password", "wrong horse battery")
	p.Run(t, "backup", "app").Want(t, 1, `log in as "fs1"`)
	p.write("password", password)

	for plugin, phrase := range map[string]string{
		`type: exec, quiesce: [$R/control, pause], unquiesce: [/bin/true]`: `"/bin/true" is not one of agent.allowed_commands`,
		`type: external, command: [$R/attach]`:                             "is not below any of agent.allowed_paths",
		`type: sqlite, path: $R/data/table`:                                "is not below any of agent.allowed_paths",
	} {
		p.Configure(p.expand(`datasets: [{name: app, paths: [$R/data], plugins: [{` + plugin + `, ` + p.agent("") + `}]}]`))
		p.Run(t, "backup", "app").Want(t, 1, phrase)
	}

	p.configure("1h")
	p.far.Must(t, "access", "users", "set", "fs1", "--role", "operator")
	p.Run(t, "backup", "app").Want(t, 1, `this takes "agent"`)
	p.fingerprint = strings.Repeat("ab", 32)
	p.configure("1h")
	p.Run(t, "backup", "app").Want(t, 1, "does not have the pinned fingerprint")
	p.wantLog("")
}

func attaches(t *testing.T, p *pair) {
	p.write("there/unused", "")
	p.write("wal/deep/0001", "a segment")
	p.write("attach", `#!/bin/sh
while IFS= read -r request; do
	op=${request#*\"op\":\"}; op=${op%%\"*}; result=
	case $op in
	discover) result='"files":["$R/there/table"]';;
	unquiesce) result='"held":true';;
	collect)
		token=${request##*\"storage_token\":\"}; token=${token%%\"*}
		echo '{"storage":{"token":"'$token'","do":"read","path":"$R/there/table","length":99}}'
		read -r reply; data=${reply##*\"data\":\"}; data=${data%%\"*}
		result='"attachments":[{"path":"$R/there/wal","source":"$R/wal"},{"path":"$R/there/one","source":"$R/wal/deep/0001"},{"path":"$R/there/copy","data":"'$data'"}]';;
	esac
	echo "{\"op\":\"$op\",\"result\":{$result}}"
done`)
	p.Configure(p.expand(`datasets: [{name: app, paths: [$R/data], plugins: [{type: external, command: [$R/attach], storage: [read], ` + p.agent(", paths: [$R/there]") + `}]}]`))
	p.Run(t, "discover", "app").Want(t, 0, p.path("data/table"))
	p.Must(t, "backup", "app")
	for path, text := range map[string]string{"wal/deep/0001": "a segment", "one": "a segment", "copy": "torn"} {
		p.Run(t, "cat", "app@1", path).Want(t, 0, text)
	}
	if left, _ := os.ReadDir(p.State + "/agent/plugins"); len(left) > 0 {
		t.Errorf("the copies are left in %v", left)
	}
}

func outlastsDrops(t *testing.T, p *pair) {
	link, err := relay.Start(strings.TrimPrefix(p.far.URL, "https://"), 0)
	must(t, err)
	t.Cleanup(link.Close)
	p.far.URL = "https://" + link.Address()
	p.configure("1h")
	p.closeGate("quiescing")
	caller := p.Start(t, "backup", "app")
	p.awaitGate()
	link.Cut()
	link.Mend()
	p.openGate()
	caller.Wait().Want(t, 0)
	if p.wantLog("pause resume"); p.wantHonestSnapshots() != 1 {
		t.Error("the snapshot is not consistent")
	}
}

func outlivesCaller(t *testing.T, p *pair) {
	p.inWindow().Kill()
	p.awaitRelease()
	p.openGate()
	p.wantConsistentBackup()
	p.far.Run(t, "events", "--json").Want(t, 0, "its caller was silent")
}

func outwaitsCaller(t *testing.T, p *pair) {
	p.configure("2s")
	caller := p.inWindow()
	_ = syscall.Kill(caller.PID(), syscall.SIGSTOP) // on a slow machine, the deadline may have come first
	p.awaitRelease()
	p.openGate()
	_ = syscall.Kill(caller.PID(), syscall.SIGCONT)
	caller.Wait().Want(t, 1, "its timeout of 2s passed")
}

func diesInWindow(t *testing.T, p *pair) {
	// The next host has the same port.
	p.far.Configure(p.expand(`host: {listen: "` + strings.TrimPrefix(p.far.URL, "https://") + `"}` + "\nagent: {allowed_commands: [$R/control]}"))
	p.far.Stop()
	p.far.Up()
	caller := p.inWindow()
	p.far.CrashHost()
	p.awaitRelease()
	caller.Wait().Want(t, 1, "did not hold for the whole window")
	p.wantConsistentBackup()
	p.wantLog("pause resume pause resume")
}

func holdsByHand(t *testing.T, p *pair) {
	p.Must(t, "quiesce", "app")
	p.far.Run(t, "agent").Want(t, 0, "held", "by hand", "fs1")
	p.Run(t, "backup", "app").Want(t, 1, "is quiesced by hand")
	p.wantLog("pause")
	p.Must(t, "unquiesce", "--strict", "app")
	p.wantLog("pause resume")
}
