package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-ldap/ldap/v3"
)

// A Policy says what storage the users, or the groups, that it matches are given.
type Policy struct {
	Name string `json:"name" required:"true" check:"name" doc:"Unique among the policies."`
	// For is ForUsers, or ForGroups for shared directories. Empty is ForUsers.
	For   string `json:"for,omitempty" unset:"users" doc:"users, or groups, whose directories belong to root and the group."`
	Match Match  `json:"match,omitzero" unset:"everybody" doc:"Whom it is for; all that it gives must hold."`
	// Host is a satellite, or empty for this host.
	Host     string     `json:"host,omitempty" check:"name" unset:"this host" doc:"The satellite that has the homes."`
	Home     string     `json:"home" required:"true" check:"path" doc:"Has {name} or {id} in its last element, and may have {initial} in any."`
	Template string     `json:"template,omitempty" check:"path" doc:"A directory that is copied into each new home."`
	Mode     *Mode      `json:"mode,omitempty" unset:"0700; 2770 for groups" doc:"Of the top directory, in octal."`
	ACL      []ACLEntry `json:"acl,omitempty" doc:"Named entries for the top directory, such as u:1001:rwx; those with d: are inherited."`
	// Quota is zero where there is none. Without a QuotaCommand, it is a btrfs qgroup's.
	Quota        Size     `json:"quota,omitempty" unset:"no limit" doc:"A btrfs qgroup's limit, unless there is a quota_command."`
	QuotaCommand []string `json:"quota_command,omitempty" doc:"A program that sets the quota, and its arguments."`
	OnDelete     OnDelete `json:"on_delete,omitzero" doc:"What becomes of a deleted identity's directory, once it is locked."`
}

// Whom a policy is for.
const (
	ForUsers  = "users"
	ForGroups = "groups"
)

// Match holds if all that it gives does, and so for everybody if it is empty.
type Match struct {
	Group   string `json:"group,omitempty" doc:"A group that the identity is in, or is; case does not count."`
	Subtree string `json:"subtree,omitempty" doc:"A DN at or above the identity's."`
}

// OnDelete says what becomes of a deleted identity's directory, once it is locked.
type OnDelete struct {
	Archive *bool `json:"archive,omitempty" unset:"true" doc:"Take a held snapshot."`
	// RemoveAfter is nil to keep it for good.
	RemoveAfter *Duration `json:"remove_after,omitempty" unset:"never" doc:"When it is removed, counted from the lock."`
}

// Archives says whether a held snapshot is taken, as it is by default.
func (d OnDelete) Archives() bool { return d.Archive == nil || *d.Archive }

// Policy returns the policy of that name, if there is one.
func (c *Config) Policy(name string) (Policy, bool) {
	return find(c.Policies, func(p Policy) bool { return p.Name == name })
}

// ModeBits returns Mode, or its default.
func (p Policy) ModeBits() uint32 {
	switch {
	case p.Mode != nil:
		return uint32(*p.Mode)
	case p.For == ForGroups:
		return 0o2770
	default:
		return 0o700
	}
}

// Split returns the directory above the first placeholder of Home, and the rest.
func (p Policy) Split() (base, pattern string) {
	fixed, _, _ := strings.Cut(p.Home, "{")
	cut := strings.LastIndex(fixed, "/") + 1
	return filepath.Clean(p.Home[:cut]), p.Home[cut:]
}

// Mode is the twelve permission bits.
type Mode uint32

// UnmarshalText reads three or four octal digits.
func (m *Mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(strings.TrimPrefix(string(text), "0o"), 8, 12)
	if *m = Mode(bits); err != nil || len(text) < 3 {
		return fmt.Errorf(`%q is not a mode; write it in octal, such as "0750"`, text)
	}
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (m Mode) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%04o", uint32(m)), nil }

// An ACLEntry gives rights to a user or group, by name or id, as setfacl spells that.
type ACLEntry string

// An ACLGrant is what an ACLEntry says.
type ACLGrant struct {
	// Default says that it is what new entries inherit.
	Default, IsGroup bool
	Name             string
	// Rights are the bits of rwx.
	Rights uint16
}

var aclForm = regexp.MustCompile(`^(d:|default:)?(u|user|g|group):([^:,\x00\n]+):([-r]?[-w]?[-xX]?)$`)

// UnmarshalText refuses the entries that the mode stands for.
func (e *ACLEntry) UnmarshalText(text []byte) error {
	if *e = ACLEntry(text); e.Grant().Name == "" {
		return fmt.Errorf(`%q is not an entry for a named user or group; write one such as "g:helpdesk:r-x", "u:1001:rwx" or "d:g:staff:rwx"`, text)
	}
	return nil
}

// Grant returns the entry's parts, or none if it is malformed.
func (e ACLEntry) Grant() (grant ACLGrant) {
	parts := aclForm.FindStringSubmatch(string(e))
	if parts == nil || parts[4] == "" {
		return grant
	}
	grant = ACLGrant{Default: parts[1] != "", IsGroup: parts[2][0] == 'g', Name: parts[3]}
	for bit, letter := range "xwr" {
		if strings.ContainsRune(strings.ToLower(parts[4]), letter) {
			grant.Rights |= 1 << bit
		}
	}
	return grant
}

var (
	placeholder      = regexp.MustCompile(`\{[^{}]*\}?|\}`)
	homePlaceholders = []string{"{name}", "{id}", "{initial}"}
)

func checkPolicies(config *Config, r *report) {
	for i, policy := range config.Policies {
		fail := r.within(fmt.Sprintf("policies[%d]", i))
		if slices.ContainsFunc(config.Policies[:i], func(earlier Policy) bool { return earlier.Name == policy.Name }) {
			fail("name", fmt.Errorf("%q is the name of an earlier policy", policy.Name))
		}
		if !slices.Contains([]string{"", ForUsers, ForGroups}, policy.For) {
			fail("for", fmt.Errorf("%q is neither %s nor %s", policy.For, ForUsers, ForGroups))
		}
		if policy.Match.Subtree != "" {
			fail("match.subtree", checkDN(policy.Match.Subtree))
		}
		if policy.Home != "" {
			fail("home", checkHome(config, policy))
		}
		if base, _ := policy.Split(); policy.Template != "" && strings.HasPrefix(base+"/", strings.TrimSuffix(policy.Template, "/")+"/") {
			fail("template", fmt.Errorf("%q holds the homes, so each new one would be given a copy of all others", policy.Template))
		}
		if len(policy.QuotaCommand) > 0 && !filepath.IsAbs(policy.QuotaCommand[0]) {
			fail("quota_command", fmt.Errorf("%q is not the full path of a program", policy.QuotaCommand[0]))
		}
		granted := map[ACLGrant]bool{}
		for _, entry := range policy.ACL {
			whom := entry.Grant()
			if whom.Rights = 0; granted[whom] {
				fail("acl", fmt.Errorf("has two entries for %q", whom.Name))
			}
			granted[whom] = whom.Name != ""
		}
	}
	checkDirectories(config, r)
}

func checkDN(text string) error {
	if _, err := ldap.ParseDN(text); err != nil {
		return fmt.Errorf("%q is not a distinguished name, such as ou=people,dc=example,dc=org", text)
	}
	return nil
}

func checkHome(config *Config, policy Policy) error {
	for _, found := range placeholder.FindAllString(policy.Home, -1) {
		if !slices.Contains(homePlaceholders, found) {
			return fmt.Errorf("%q is none of %s", found, strings.Join(homePlaceholders, ", "))
		}
	}
	isOwn := func(path string) bool { return strings.Contains(path, "{name}") || strings.Contains(path, "{id}") }
	base, pattern := policy.Split()
	switch above, last := filepath.Split(policy.Home); {
	case !isOwn(last) || isOwn(above):
		return errors.New("must have {name} or {id} in its last element, and in no other, as in /srv/home/{name}")
	case strings.Contains("/"+pattern, "/."):
		return errors.New("would give homes hidden names, which are kept for Holdfast's own use")
	case base == "/":
		return errors.New("would put homes in the root directory")
	}
	for _, own := range []string{config.State, config.Store} {
		if policy.Host == "" && own != "" && strings.HasPrefix(base+"/", own+"/") {
			return fmt.Errorf("lies in %q, where Holdfast keeps its own files", own)
		}
	}
	return nil
}
