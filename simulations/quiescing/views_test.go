package quiescing

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

// drivers are the settings of those that make views. The exec driver's stand-in for an array is the btrfs program.
var drivers = map[string]string{
	"btrfs": "volume: btrfs",
	"exec": `volume: exec
    volume_commands:
      create: [sh, -ec, 'btrfs -q subvolume snapshot -r "$HOLDFAST_VOLUME" "$HOLDFAST_VOLUME/../$HOLDFAST_VIEW"']
      mount: [sh, -ec, 'rmdir "$HOLDFAST_MOUNT"; ln -s "$HOLDFAST_VOLUME/../$HOLDFAST_VIEW" "$HOLDFAST_MOUNT"']
      remove: [sh, -ec, 'cd "$HOLDFAST_VOLUME/.."; [ ! -e "$HOLDFAST_VIEW" ] || btrfs -q subvolume delete "$HOLDFAST_VIEW"']`,
}

// A subvolume is a site whose dataset is one.
type subvolume struct {
	*site
	disk string
}

func newSubvolume(t *testing.T, settings ...string) subvolume {
	t.Helper()
	v := subvolume{disk: testbed.Mount(t, testbed.Btrfs, 128<<20).Dir}
	v.site = newSite(t, "verify: {schedule: never}\ndatasets:\n  - name: app\n    paths: ["+v.disk+"/data]\n    "+strings.Join(settings, "\n    "))
	v.btrfs("create", v.disk+"/data")
	v.save("first")
	return v
}

func (v subvolume) btrfs(arguments ...string) string {
	v.t.Helper()
	return testbed.Holdfast{Program: "btrfs", Env: v.Env}.Must(v.t, append([]string{"subvolume"}, arguments...)...).Stdout
}

func (v subvolume) save(text string) {
	v.t.Helper()
	must(v.t, os.WriteFile(v.disk+"/data/table", []byte(text), 0o600))
}

func (v subvolume) wantViews(count int) {
	v.t.Helper()
	if listed := v.btrfs("list", v.disk); strings.Count(listed, "\n") != 1+count {
		v.t.Fatalf("want the dataset and %d views:\n%s", count, listed)
	}
}

func forEachDriver(t *testing.T, test func(t *testing.T, driver string)) {
	t.Helper()
	cases := map[string]func(*testing.T){}
	for name, driver := range drivers {
		cases[name] = func(t *testing.T) { test(t, driver) }
	}
	sideBySide(t, cases)
}

func TestAHostThatIsKilledLeaksNoView(t *testing.T) {
	forEachDriver(t, func(t *testing.T, driver string) {
		v := newSubvolume(t, driver, "hooks: [{when: before-capture, command: [$R/control, frozen]}]")
		killCommand := func(caller *testbed.Process) { caller.Kill() }
		killWithAView := func(kill func(*testbed.Process)) *testbed.Process {
			must(t, os.RemoveAll(v.path("reached")))
			v.closeGate("frozen")
			caller := v.Start(t, "backup", "app")
			v.awaitGate()
			v.wantViews(1)
			kill(caller)
			v.openGate()
			return caller
		}
		killWithAView(killCommand)
		v.Must(t, "backup", "app")
		v.wantViews(0)

		killWithAView(killCommand)
		v.Must(t, "jobs", "abort", testbed.Decode[struct{ Job string }](t, v.Must(t, "jobs", "--status", "queued", "--json").Stdout).Job)
		v.wantViews(0)

		v.Up()
		killWithAView(func(*testbed.Process) { v.SignalHost(syscall.SIGKILL) }).Wait()
		v.Must(t, "wait")
		v.wantViews(0)
	})
}

func TestKeptViewsFollowTheirSnapshots(t *testing.T) {
	forEachDriver(t, func(t *testing.T, driver string) {
		v := newSubvolume(t, driver, "keep_native: 2")
		for number := 1; number <= 3; number++ {
			v.save("text " + strconv.Itoa(number))
			v.Must(t, "backup", "app")
		}
		v.wantViews(2)
		kept := filepath.Join(v.State, "views", "app", "2", "table")
		if text, err := os.ReadFile(kept); string(text) != "text 2" || os.WriteFile(kept, nil, 0o600) == nil {
			t.Errorf("the kept view has %q (%v), or can be written to", text, err)
		}

		// What is done to another store is none of their business, even under the dataset's name.
		v.Must(t, "--store", v.path("other"), "--config", os.DevNull, "backup", v.path("data"), "--name", "app")
		v.Must(t, "--store", v.path("other"), "prune")
		v.wantViews(2)

		v.Must(t, "forget", "app@2")
		v.Must(t, "prune")
		v.wantViews(1)
		v.Must(t, "restore", "app@3", "--to", v.path("restored"))
		if text := v.read("restored/table"); text != "text 3" {
			t.Errorf("restored %q", text)
		}
		v.Configure("verify: {schedule: never}")
		v.Must(t, "datasets", "purge", "app", "--yes")
		v.wantViews(0)
	})
}

// borrower reads the table from a snapshot of the storage proxy's, which it takes before it changes the table.
const borrower = `#!/bin/sh
ask() {
	token=${request#*\"storage_token\":\"}
	echo '{"storage":{"token":"'${token%%\"*}'",'$1'}}'
	read -r reply
	echo "$reply" >>$R/log
}
while read -r request; do
	op=${request#*:\"} op=${op%%\"*} result=
	case $op in
	quiesce) ask '"do":"snapshot"'; printf later >$TABLE;;
	unquiesce) result='"held":true';;
	collect) ask '"do":"read","view":"snapshot-1","path":"$TABLE","length":9';;
	esac
	echo '{"op":"'$op'","result":{'$result'}}'
done
`

func TestAPluginBorrowsASnapshotForOneBackup(t *testing.T) {
	forEachDriver(t, func(t *testing.T, driver string) {
		v := newSubvolume(t, driver, "keep_native: 1", "plugins: [{type: external, command: [$R/borrower], storage: [snapshot, read]}]")
		v.write("borrower", strings.ReplaceAll(borrower, "$TABLE", v.disk+"/data/table"))
		v.Run(t, "backup", "app", "--json").Want(t, 0, `"consistency":"application"`)
		if log := v.read("log"); !strings.Contains(log, `"data":"Zmlyc3Q="`) {
			t.Errorf(`the plug-in did not read "first": %s`, log)
		}
		v.Run(t, "cat", "app@1", "table").Want(t, 0, "later")
		v.wantViews(1)
	})
}
