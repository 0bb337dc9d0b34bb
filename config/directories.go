package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"
)

// A Directory is an LDAP server whose users and groups the policies follow.
type Directory struct {
	Name         string `json:"name" required:"true" check:"name" doc:"Unique among the directories."`
	URL          string `json:"url" required:"true" doc:"The server, as ldaps:// or ldap://."`
	BindDN       string `json:"bind_dn,omitempty" unset:"anonymous" doc:"Whom to log in as."`
	PasswordFile string `json:"password_file,omitempty" check:"path" doc:"Holds the password of bind_dn."`
	CAFile       string `json:"ca_file,omitempty" check:"path" unset:"the system's" doc:"Certificates to trust."`
	StartTLS     *bool  `json:"start_tls,omitempty" unset:"true for ldap://, except on loopback" doc:"Turn a plain connection into TLS."`

	Base        string     `json:"base" required:"true" doc:"The DN below which users and groups are looked for."`
	Schema      string     `json:"schema,omitempty" unset:"posix" doc:"posix, or active-directory, which has not been run against a real server."`
	UserFilter  string     `json:"user_filter,omitempty" unset:"the schema's" doc:"The LDAP filter for users."`
	GroupFilter string     `json:"group_filter,omitempty" unset:"the schema's" doc:"The LDAP filter for groups."`
	Attributes  Attributes `json:"attributes,omitzero" unset:"the schema's" doc:"What is read of an entry."`

	Poll            bool     `json:"poll,omitempty" doc:"Do without content synchronisation."`
	ReadEvery       Duration `json:"read_every,omitempty" unset:"1h; 1m when polling" doc:"The pause between complete reads."`
	MaxDeletes      *int     `json:"max_deletes,omitempty" minimum:"0" maximum:"1000000" unset:"20" doc:"Deletions an hour that need no approval."`
	IgnoreReferrals bool     `json:"ignore_referrals,omitempty" doc:"Says that no user is where the server refers to."`
}

// Attributes name what is read of an entry.
type Attributes struct {
	ID        string   `json:"id,omitempty" doc:"What identifies it for good; objectGUID for Active Directory."`
	Name      string   `json:"name,omitempty" doc:"A user's name; sAMAccountName for Active Directory."`
	UID       string   `json:"uid,omitempty" doc:"The numeric user id."`
	GID       string   `json:"gid,omitempty" doc:"The numeric group id."`
	GroupName string   `json:"group_name,omitempty" doc:"A group's name; sAMAccountName for Active Directory."`
	Members   []string `json:"members,omitempty" doc:"A group's members, by name or DN."`
	MemberOf  string   `json:"member_of,omitempty" doc:"The groups of a user."`
}

// The schemas.
const (
	SchemaPOSIX           = "posix"
	SchemaActiveDirectory = "active-directory"
)

const defaultMaxDeletes = 20

// Filled returns the directory with its defaults, but for ReadEvery.
func (d Directory) Filled() Directory {
	users, groups := "(objectClass=posixAccount)", "(|(objectClass=posixGroup)(objectClass=groupOfNames)(objectClass=groupOfUniqueNames))"
	usual := Attributes{ID: "entryUUID", Name: "uid", GroupName: "cn", Members: []string{"memberUid", "member", "uniqueMember"}}
	if d.Schema == SchemaActiveDirectory {
		// It hands out a large group's members only in ranges, and keeps memberOf itself.
		users, groups = "(&(objectCategory=person)(objectClass=user))", "(objectClass=group)"
		usual = Attributes{ID: "objectGUID", Name: "sAMAccountName", GroupName: "sAMAccountName"}
	}
	a := d.Attributes
	if a.Members == nil {
		a.Members = usual.Members
	}
	d.UserFilter, d.GroupFilter = cmp.Or(d.UserFilter, users), cmp.Or(d.GroupFilter, groups)
	d.Attributes = Attributes{
		cmp.Or(a.ID, usual.ID), cmp.Or(a.Name, usual.Name), cmp.Or(a.UID, "uidNumber"), cmp.Or(a.GID, "gidNumber"),
		cmp.Or(a.GroupName, usual.GroupName), a.Members, cmp.Or(a.MemberOf, "memberOf"),
	}
	d.MaxDeletes, d.StartTLS = cmp.Or(d.MaxDeletes, new(defaultMaxDeletes)), cmp.Or(d.StartTLS, new(isRemoteAndPlain(d.URL)))
	return d
}

func isRemoteAndPlain(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "ldap" {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname())
	return parsed.Hostname() != "localhost" && !ip.IsLoopback()
}

func checkDirectories(config *Config, r *report) {
	for i, d := range config.Directories {
		fail := r.within(fmt.Sprintf("directories[%d]", i))
		if slices.ContainsFunc(config.Directories[:i], func(earlier Directory) bool { return earlier.Name == d.Name }) {
			fail("name", fmt.Errorf("%q is the name of an earlier directory", d.Name))
		}
		parsed, err := url.Parse(d.URL)
		if d.URL != "" && (err != nil || parsed.Scheme != "ldap" && parsed.Scheme != "ldaps" || parsed.Hostname() == "" || parsed.User != nil || len(parsed.Path) > 1) {
			fail("url", errors.New("is not of the form ldaps://HOST[:PORT] or ldap://HOST[:PORT]"))
		}
		if d.StartTLS != nil && *d.StartTLS && strings.HasPrefix(d.URL, "ldaps:") {
			fail("start_tls", errors.New("is for ldap://; ldaps:// has TLS from the start"))
		}
		if (d.BindDN == "") != (d.PasswordFile == "") {
			fail("bind_dn", errors.New("and password_file go together; leave out both to read anonymously"))
		}
		if fail("base", checkDN(d.Base)); !slices.Contains([]string{"", SchemaPOSIX, SchemaActiveDirectory}, d.Schema) {
			fail("schema", fmt.Errorf("%q is neither %s nor %s", d.Schema, SchemaPOSIX, SchemaActiveDirectory))
		}
		fail("user_filter", checkFilter(d.Filled().UserFilter))
		fail("group_filter", checkFilter(d.Filled().GroupFilter))
		if d.ReadEvery != 0 && d.ReadEvery < Duration(time.Second) {
			fail("read_every", errors.New("is too often; the shortest interval is 1s"))
		}
	}
}

func checkFilter(filter string) error {
	if _, err := ldap.CompileFilter(filter); err != nil {
		return fmt.Errorf("%q is not an LDAP filter, such as (objectClass=posixAccount)", filter)
	}
	return nil
}
