package provisioning

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

var userCount = flag.Int("users", 300, "how many users the test of faults queues")

func TestEveryHomeIsRightAfterEveryFault(t *testing.T) {
	t.Parallel()
	count := *userCount
	// This one has no uid that the satellite could use, and no account there.
	d := startSlapd(t, user("stuck-for-good", 0)+users(count), synchronising)
	target, state := testbed.Mount(t, testbed.Ext4, 1<<30), testbed.Mount(t, testbed.Ext4, 512<<20)
	satellite := newSite(t, "fs2", target.Dir, "agent: {allowed_paths: [$R, $B]}\n")
	policy := strings.NewReplacer("home: '$B", "host: fs2, home: '"+satellite.base, "$R", satellite.root).Replace(staff)
	s := newSite(t, "fs1", "", policy)
	s.State = state.Dir + "/state"
	s.Up()
	s.Pair(satellite.Daemon, "satellite")
	satellite.Up()
	testbed.WaitFor(t, "the satellite", func() bool { return s.provision("create,f,first,2001,2001,")[0].Status != "waiting" })
	s.reload(d.section(d.credentials()) + policy)

	made := func() int {
		entries, _ := os.ReadDir(target.Dir)
		return len(entries)
	}
	isWhole := func(i int) bool {
		home, owner := satellite.home(fmt.Sprint("user", i)), fmt.Sprintf("%d:%[1]d ", 10000+i)
		text, _ := os.ReadFile(home + "/link")
		return accessOf(home) == owner+"750" && accessOf(home+"/.ssh") == owner+"700" && string(text) == "hello\n"
	}

	// The power goes on both hosts once building has begun.
	testbed.WaitFor(t, "the first homes", func() bool { return made() > 2+count/20 })
	target.Shutdown()
	state.Shutdown()
	s.Kill()
	satellite.Kill()
	target.PowerCut()
	state.PowerCut()
	for i := range count {
		if accessOf(satellite.home(fmt.Sprint("user", i))) != "" && !isWhole(i) {
			t.Fatalf("the power cut has left half a home for user%d", i)
		}
	}
	t.Logf("%d entries outlasted the power cut", made())

	d.change(renaming(dnOf("user0"), "uid=renamed"), deletion("user1"))
	d.stop()
	target.Unmount()
	s.Up()
	s.awaitStatus("cannot be read")
	d.start()
	testbed.WaitFor(t, "the rename to wait", func() bool { return strings.Contains(s.named("renamed").Reason, "cannot be reached") })
	satellite.Up()
	testbed.WaitFor(t, "the disk to be missed", func() bool { return strings.Contains(s.named("renamed").Reason, "mount point") })
	satellite.wantShell("ls -A $B", "")
	target.MountAgain()

	testbed.WaitFor(t, "all jobs but one", func() bool {
		return strings.Count(s.Must(t, "jobs", "--json", "--status", "queued,running,waiting").Stdout, "\n") == 1
	})
	testbed.WaitFor(t, "that one to be between its attempts", func() bool {
		stuck := s.named("stuck-for-good")
		return stuck.Status == "waiting" && strings.Contains(stuck.Reason, "does not know user")
	})
	for i := 2; i < count; i++ {
		if !isWhole(i) {
			t.Fatalf("the home of user%d is not right", i)
		}
	}
	satellite.want("renamed", "10000:10000 750")
	satellite.want("user0", "")
	satellite.want(".holdfast", "")
	if access := accessOf(satellite.home("user1")); access != "" && access != lockedAccess {
		t.Fatalf("the deleted user's home is %s", access)
	}
	s.wantOutput(1, "1 home differs", "policies", "check")
	s.Must(t, "replay", "--check")
}
