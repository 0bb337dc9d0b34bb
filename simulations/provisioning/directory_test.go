package provisioning

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestStorageFollowsTheDirectory(t *testing.T) {
	t.Parallel()
	d := startSlapd(t, user("ann", 2001)+user("bob", 2002)+user("cat", 2003)+user("dan", 2004), synchronising)
	s := newSite(t, "fs1", "", d.section("start_tls: true, "+d.credentials())+`policies:
  - {name: alumni, match: {subtree: 'OU=Alumni, `+suffix+`'}, home: '$B/{name}', mode: '0500'}
  - {name: staff, match: {group: staff}, home: '$B/{name}', mode: '0750'}
  - {name: others, home: '$B/{name}'}
  - {name: teams, for: groups, match: {group: team}, home: '$B/shared-{name}'}
`)
	s.Up()
	s.await("ann", "2001:2001 700")
	s.shell("touch $B/ann/own")
	d.change(renaming(dnOf("ann"), "uid=anna"), user("../x", 2009))
	s.await("anna", "2001:2001 700")
	s.wantShell("ls $B/anna; ls -d x $B/ann 2>/dev/null || true", "own")

	// Only the groups' entries change. Anna is in staff by her DN, and Bob by way of the team.
	d.change("dn: cn=team,"+suffix+"\nobjectClass: posixGroup\ngidNumber: 3000\nmemberUid: bob\n\n",
		"dn: cn=staff,"+suffix+"\nobjectClass: groupOfNames\nmember: "+strings.ToUpper(dnOf("anna"))+"\nmember: cn=team,"+suffix+"\n\n")
	s.await("anna", "2001:2001 750")
	s.await("bob", "2002:2002 750")
	s.await("shared-team", "0:3000 2770")

	// The server lists the deleted while it remembers them, and after a restart only the survivors.
	s.Stop()
	d.change(deletion("cat"), user("eve", 2005))
	s.Up()
	s.await("cat", lockedAccess)
	s.await("eve", "2005:2005 700")
	s.Stop()
	d.change(deletion("dan"), user("dan", 2014))
	d.stop()
	s.Up()
	s.awaitStatus("cannot be read")
	d.start()
	s.await("dan", "2014:2014 700")

	d.change(renaming("ou=people,"+suffix, "ou=alumni"))
	s.await("bob", "2002:2002 500")
	s.wait()
	s.wantOutput(0, "has a slash", "jobs", "--status", "failed")
	s.wantOutput(0, "directory.read", "events")
	if deleted := s.count("deleted"); deleted != 2 {
		t.Fatalf("%d are deleted", deleted)
	}
}

func TestADoubtfulReplyDeletesNobody(t *testing.T) {
	t.Parallel()
	d := startSlapd(t, users(8), "") // without synchronisation, so that it is polled
	const keys = "read_every: 1s, max_deletes: 2"
	s := newSite(t, "fs1", "", d.section(keys)+staff)
	s.Up()
	wantLive := func(count int) {
		t.Helper()
		testbed.WaitFor(t, "the users", func() bool { return s.count("live") == count })
		if deleted := s.count("deleted"); deleted > 0 {
			t.Fatalf("%d are deleted", deleted)
		}
	}
	restartWith := func(settings string) {
		d.stop()
		d.configure(settings)
		d.start()
	}
	wantLive(8)
	restartWith("sizelimit 7\n")
	s.awaitStatus("stopped after 7 entries")
	wantLive(8)
	restartWith("access to dn.children=\"ou=people," + suffix + "\" by * none\naccess to * by * read\n")
	s.awaitStatus("missing from their directory: 8;")
	wantLive(0)
	restartWith("")
	wantLive(8)

	d.change("dn: ou=far," + suffix + "\nobjectClass: referral\nobjectClass: extensibleObject\nref: ldap://far.invalid/\n\n")
	d.change(deletion("user0"), user("late", 2001))
	s.await("late", "2001:2001 750")
	s.awaitStatus("the server refers to")
	wantLive(9)

	// Whom a new search does not find, it has not lost. This one is over TLS.
	d.change(user("later", 2002))
	narrower := d.section(keys + ", ignore_referrals: true, user_filter: '(&(objectClass=posixAccount)(!(uid=user1)))', " + d.credentials())
	s.reload(strings.Replace(narrower, "ldap://"+d.plain, "ldaps://"+d.secured, 1) + staff)
	testbed.WaitFor(t, "the new search", func() bool { return !strings.Contains(s.Run(t, "status").Stdout, "the server refers to") })
	wantLive(10)

	d.change(deletion("user2"), deletion("user3"), deletion("user4"), deletion("user5"), deletion("user6"))
	testbed.WaitFor(t, "the deletions", func() bool { return s.count("live") == 5 })
	if deleted := s.count("deleted"); deleted > 2 {
		t.Fatalf("%d are deleted without approval", deleted)
	}
	s.Must(t, "policies", "approve", "--deletions")
	s.wait()
	s.want("user6", lockedAccess)
	s.want("user1", "10001:10001 750")
}

func TestAServerThatCannotBeTrustedIsNotRead(t *testing.T) {
	t.Parallel()
	d := startSlapd(t, users(1), synchronising)
	s := newSite(t, "fs1", "", d.section("start_tls: true, bind_dn: '"+admin+"', password_file: "+d.path("password"))+staff)
	s.Up()
	s.awaitStatus("start TLS")
	s.wantShell("ls -A $B", "")
}
