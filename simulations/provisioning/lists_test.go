package provisioning

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestAHomeFollowsItsUserFromCreationToRemoval(t *testing.T) {
	t.Parallel()
	testbed.NeedProgram(t, "getfacl")
	s := newSite(t, "fs1", "", staff)
	s.wantOutput(0, "create", "provision", "--dry-run", s.list("create,a,ann,2001,2001,staff"))
	s.wantShell("ls -A $B", "")

	s.provision("create,a,ann,2001,2001,staff")
	s.want("ann", "2001:2001 750")
	s.want("ann/.ssh", "2001:2001 700")
	s.want("ann/public", "2001:2001 755")
	s.wantShell("ls -A $B; cat $B/ann/link; getfacl -cnp $B/ann | xargs", "ann\nhello\nuser::rwx group::r-x group:4000:r-x mask::r-x other::---")

	// Links that the user plants lead to files that have the user's own uid.
	s.shell("mkdir out; echo x > out/soft; echo y > out/hard; echo z > $B/ann/one; chown -R 2001:2001 out $B/ann/one;" +
		"ln -s $PWD/out $B/ann/away; chown -h 2001:2001 $B/ann/away; ln out/hard $B/ann/hard; ln $B/ann/one $B/ann/two")
	s.wantOutput(0, "hard links outside", "provision", s.list("update,a,anna,2005,2006,staff"))
	s.want("ann", "")
	s.wantShell("stat -c %u:%g $B/anna $B/anna/two $B/anna/away out out/soft out/hard | xargs", "2005:2006 2005:2006 2005:2006 2001:2001 2001:2001 2001:2001")

	if late := s.provision("create,a,ann,2001,2001,staff")[0]; late.Job != "" || len(late.Notes) != 1 {
		t.Fatalf("a create that comes after an update gives %+v", late)
	}
	archive := s.provision("delete,a")[0].Archive
	s.want("anna", lockedAccess)
	s.wantOutput(0, "z\n", "cat", archive, "one")
	s.wantOutput(1, "held", "forget", archive)
	s.provision("update,a,anna,2005,2006,staff")
	s.want("anna", lockedAccess)

	// The name comes back, even with the same uid.
	s.provision("create,b,anna,2005,2006,staff")
	s.wantShell("ls -A $B/anna | xargs; cat $B/.holdfast/aside-*/one", ".profile .ssh link public\nz")
	s.wantOutput(2, "is the archive of a deleted user", "backup", strings.TrimSuffix(archive, "@1"))

	s.shell("cd $B/.holdfast/aside-*; echo late > written-late")
	s.configure(strings.Replace(staff, "mode:", "on_delete: {remove_after: 1s}, mode:", 1))
	s.Up()
	s.await(".holdfast", "")
	s.wait()
	s.wantOutput(0, "late", "cat", strings.Replace(archive, "@1", "@2", 1), "written-late")
	s.wantShell("cat out/soft out/hard $B/anna/.profile | xargs", "x y hello")
	s.Must(t, "replay", "--check")
}

func TestNamesAreSwappedAndNeverShared(t *testing.T) {
	t.Parallel()
	s := newSite(t, "fs1", "", staff)
	s.provision("create,a,ann,2001,2001,", "create,b,bob,2002,2002,")
	s.shell("echo a > $B/ann/own; echo b > $B/bob/own")
	s.provision("update,a,bob,,,", "update,b,ann,,,")
	s.wantShell("cat $B/ann/own $B/bob/own | xargs; ls -A $B | xargs", "b a\nann bob")

	// The events come in the wrong order: the deletion that frees the name is the last.
	wantWaiting(t, s.provision("create,c,Ann,2003,2003,")[0], `is taken by user "ann"`)
	s.provision("delete,b", "create,c,Ann,2003,2003,")
	s.want("Ann", "2003:2003 750")
	s.provision("delete,d")
	s.provision("create,d,dan,2004,2004,")
	s.wantShell("ls $B | sort -f | xargs", "Ann bob")
}

func TestABadListQueuesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, "fs1", "", staff+"  - {name: teams, for: groups, home: '$B/teams/{name}'}\n")
	for row, cause := range map[string]string{
		"create,b,../x,2002,2002,":      "has a slash",
		"create,b,.holdfast,2002,2002,": "begins with",
		"create,b,ANN,2002,2002,":       "would have the home of",
		"create,b,teams,2002,2002,":     "which the configuration names",
		"create,b,bob,0,0,":             "not a whole number",
		"create,a,bob,2002,2002,":       "a rename has the event",
		"make,b,bob,2002,2002,":         "none of create",
	} {
		if result := s.Run(t, "provision", s.list("create,a,ann,2001,2001,", row)); result.Status != 2 || !strings.Contains(result.Stderr, "line 3: ") || !strings.Contains(result.Stderr, cause) {
			t.Errorf("%s: %v", row, result)
		}
	}
	if jobs := s.Must(t, "jobs", "--json").Stdout; jobs != "" || len(s.homes()) > 0 {
		t.Fatalf("something was accepted: %s", jobs)
	}
}

func TestACheckReportsRepairsAndAdopts(t *testing.T) {
	t.Parallel()
	s := newSite(t, "fs1", "", staff)
	s.shell("mkdir out $B/ann $B/bob; touch $B/ann/old $B/bob/old; chown -R 2001 $B/ann; chown -R 3000 $B/bob; ln -s $PWD/out $B/cat")
	before := accessOf(s.path("out"))
	homes := s.provision("create,a,ann,2001,2001,", "create,b,bob,2002,2002,", "create,c,cat,2003,2003,")
	wantWaiting(t, homes[1], "belongs to 3000")
	wantWaiting(t, homes[2], "is a link")
	s.wantShell("ls -A $B/ann out | xargs", s.home("ann")+": old out:")
	s.Must(t, "policies", "check", "--adopt", "bob", "cat")
	s.wantShell("stat -c %u $B/bob/old", "2002")
	if accessOf(s.path("out")) != before {
		t.Fatal("a link was followed")
	}

	s.shell("rm $B/cat; chmod 777 $B/ann")
	s.wantOutput(1, "its mode is 0777, not 0750", "policies", "check")
	s.want("ann", "2001:2001 777")
	s.Must(t, "policies", "check", "--repair")
	s.want("ann", "2001:2001 750")
	s.want("cat", "2003:2003 750")
	s.Must(t, "policies", "check")
}

func TestWaitingJobsGoOnByThemselvesOrAreAborted(t *testing.T) {
	t.Parallel()
	s := newSite(t, "fs1", "", staff)
	// This getent knows whom the test has told it of.
	s.shell(`mkdir bin; touch passwd; printf '#!/bin/sh\nshift 2; for n; do grep "^$n:" %s/passwd; done; exit 0\n' $PWD > bin/getent; chmod +x bin/getent`)
	s.Env = append(s.Env, "PATH="+s.path("bin")+":"+os.Getenv("PATH"))
	s.Up()
	rows := []string{"create,k,known,2001,2001,"}
	for i := range 10 {
		rows = append(rows, fmt.Sprintf("create,%d,user%d,,,", i, i))
	}
	wantWaiting(t, s.provision(rows...)[1], `does not know user "user0"`)
	s.want("known", "2001:2001 750")
	s.CrashHost()
	s.shell("echo user3:x:2103:2203::/:/bin/sh > passwd")
	s.await("user3", "2103:2203 750")

	s.Must(t, "jobs", "abort", "--kind", "provision")
	s.wait()
	s.wantShell("ls -A $B | xargs", "known user3")
	s.awaitStatus("not as their policies say: 9;")
}

func TestAFailureIsToldThoughOthersSucceedAfterIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, "fs1", testbed.Mount(t, testbed.Ext4, 32<<20).Dir, `notify: [{command: [/bin/sh, -c, 'echo "$HOLDFAST_TEXT" >> $R/told']}]`+"\n"+
		strings.Replace(staff, "policies:", "policies:\n  - {name: limited, match: {group: limited}, home: '$B/{name}', quota: 1GiB}", 1))
	s.Up()
	s.Run(t, "provision", s.list("create,a,ann,2001,2001,", "create,b,bob,2002,2002,limited", "create,c,cy,2003,2003,")).Want(t, 1, "no quota_command")
	testbed.WaitFor(t, "a notice", func() bool { return accessOf(s.path("told")) != "" })
	s.CrashHost()
	s.provision("create,d,dan,2004,2004,")
	s.wait()
	s.wantShell(`cut -d: -f2,3 told | sort -u`, `provision failed: user "bob"`)
	if notices := strings.Count(s.Must(t, "jobs", "--kind", "notify", "--json").Stdout, "\n"); notices != 1 {
		t.Errorf("%d notices were queued", notices)
	}
}
