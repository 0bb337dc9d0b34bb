package provisioning

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestAQuotaIsNeverSkipped(t *testing.T) {
	t.Parallel()
	const policy = "policies:\n  - {name: staff, home: '$B/{name}', quota: 4MiB}\n"
	disk := testbed.Mount(t, testbed.Btrfs, 256<<20)
	s := newSite(t, "fs1", disk.Dir, policy)
	wantWaiting(t, s.provision("create,a,ann,2001,2001,")[0], "btrfs quota enable")
	s.wantShell("ls -A $B; btrfs quota enable $B", "")
	s.provision("create,a,ann,2001,2001,")
	s.wantShell("dd if=/dev/zero of=$B/ann/big bs=1M count=8 conv=fsync 2>&1 | grep -c 'quota exceeded'; rm $B/ann/big; sync -f $B", "1")
	s.shell("btrfs qgroup limit none $B/ann")
	s.wantOutput(1, "its quota is 0 bytes, not 4194304", "policies", "check")
	s.Must(t, "policies", "check", "--repair")

	// A plain directory has to become a subvolume.
	s.shell("mkdir $B/bob; echo kept > $B/bob/file; chown -R 2002:2002 $B/bob")
	wantWaiting(t, s.provision("create,b,bob,2002,2002,")[0], "into a subvolume")
	s.Must(t, "policies", "approve", "bob")
	s.wantShell("stat -c %i $B/bob; cat $B/bob/file; ls -A $B | xargs", "256\nkept\nann bob")
	s.Must(t, "policies", "check")

	other := newSite(t, "fs2", testbed.Mount(t, testbed.Tmpfs, 16<<20).Dir, policy)
	other.wantOutput(1, "is not on btrfs", "provision", other.list("create,a,ann,2001,2001,"))
	other.configure(strings.Replace(policy, "quota:", `quota_command: [/bin/sh, -c, 'echo $0 $1 > $R/quotas/set', '{uid}', '{kib}'], quota:`, 1))
	wantWaiting(t, other.provision("create,a,ann,2001,2001,")[0], "its quota cannot be applied")
	other.wantShell("ls -A $B; mkdir quotas", "")
	other.provision("create,a,ann,2001,2001,")
	other.wantShell("ls -A $B; cat quotas/set", "ann\n2001 4096")
}

func TestAnUnmountedTargetIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	disk := testbed.Mount(t, testbed.Ext4, 32<<20)
	s := newSite(t, "fs1", disk.Dir, staff)
	s.Up()
	s.provision("create,a,ann,2001,2001,")
	disk.PowerCut()
	s.wantShell("cat $B/ann/.profile", "hello")
	disk.Unmount()
	for _, home := range s.provision("create,b,bob,2002,2002,", "delete,a") {
		wantWaiting(t, home, "no longer a mount point")
	}
	s.wantShell("ls -A $B", "")
	disk.MountAgain()
	s.wait()
	s.want("ann", lockedAccess)
	s.want("bob", "2002:2002 750")
}

func TestAMoveWaitsForApprovalAndKeepsEverything(t *testing.T) {
	t.Parallel()
	s := newSite(t, "fs1", "", staff)
	satellite := newSite(t, "fs2", "", "")
	s.Up()
	s.Pair(satellite.Daemon, "satellite")
	satellite.Up()
	s.provision("create,a,ann,2001,2001,")
	s.shell("cd $B/ann; ln .profile hard; mkfifo fifo; truncate -s 9M sparse; head -c 700000 /dev/urandom > $(printf 'odd\\377'); ln -s /etc away; cp -a . ../../copy")
	moved := func(from, to *site) {
		t.Helper()
		s.Must(t, "policies", "approve", "ann")
		s.wait()
		from.wantShell("ls -A $B", "")
		trees.Require(t, trees.Describe(t, s.path("copy")), to.home("ann"))
		s.Must(t, "policies", "check")
	}
	awaitReason := func(reason string) {
		t.Helper()
		testbed.WaitFor(t, reason, func() bool { return strings.Contains(s.named("ann").Reason, reason) })
	}

	s.reload(strings.NewReplacer("home: '$B", "host: fs2, home: '"+satellite.base, "$R", satellite.root).Replace(staff))
	awaitReason("agent.allowed_paths")
	satellite.reload("agent: {allowed_paths: [$R]}\n")
	awaitReason("policies approve ann")
	s.want("ann", "2001:2001 750")
	moved(s, satellite)

	s.reload(strings.NewReplacer("home: '$B", "host: fs2, quota: 1GB, quota_command: [/bin/true], home: '"+satellite.base, "$R", satellite.root).Replace(staff))
	awaitReason("agent.allowed_commands")
	s.reload(staff)
	awaitReason("policies approve ann")
	moved(satellite, s)
}

func TestAnAbortRemovesAHalfBuiltHome(t *testing.T) {
	t.Parallel()
	s := newSite(t, "fs1", "", strings.Replace(staff, "mode:", "quota: 1GB, quota_command: [/bin/sh, -c, 'touch $R/called; sleep 600'], mode:", 1))
	s.Up()
	s.Start(t, "provision", s.list("create,a,ann,2001,2001,"))
	testbed.WaitFor(t, "the quota command", func() bool { return accessOf(s.path("called")) != "" })
	s.wantShell("ls $B; cat $B/.holdfast/new-*/.profile", "hello")
	s.Must(t, "jobs", "abort", "--kind", "provision")
	s.wait()
	s.wantShell("ls -A $B", "")
}

func TestAHomeIsNotRemovedWithAMountInItOrOnceUnlocked(t *testing.T) {
	t.Parallel()
	s := newSite(t, "fs1", "", staff)
	s.provision("create,a,ann,2001,2001,", "create,b,bob,2002,2002,")
	s.provision("delete,a", "delete,b")
	testbed.MountAt(t, testbed.Tmpfs, 1<<20, s.home("ann/public"))
	s.shell("echo shared > $B/ann/public/file; chown 2009 $B/bob")
	s.configure(strings.Replace(staff, "mode:", "on_delete: {remove_after: 0s}, mode:", 1))
	result := s.Run(t, "provision", s.list("delete,a", "delete,b"))
	if !strings.Contains(result.Stdout, "a file system is mounted there") || !strings.Contains(result.Stdout, "has been unlocked") {
		t.Fatal(result)
	}
	s.wantShell("cat $B/ann/public/file $B/ann/.profile $B/bob/.profile | xargs", "shared hello hello")
}
