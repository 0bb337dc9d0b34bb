package config

import (
	"strings"
	"testing"
)

func TestAPolicyOrDirectoryThatCannotWorkIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"policies: [{name: a, home: /srv/home}]":                                      "must have {name} or {id}",
		"policies: [{name: a, home: '/srv/{name}/{id}'}]":                             "in no other",
		"policies: [{name: a, home: '/srv/{user}'}]":                                  "is none of {name}",
		"policies: [{name: a, home: '/state/{name}'}]":                                "its own files",
		"policies: [{name: a, home: '/srv/{name}', template: /srv}]":                  "holds the homes",
		"policies: [{name: a, home: '/srv/{name}', mode: 0758}]":                      "is not a mode",
		"policies: [{name: a, home: '/srv/{name}', acl: ['o::rwx']}]":                 "named user or group",
		"policies: [{name: a, home: '/srv/{name}', acl: ['g:x:r', 'group:x:rw']}]":    "two entries",
		"directories: [{name: a, url: 'ldap://x', base: 'dc=x', bind_dn: 'cn=a'}]":    "go together",
		"directories: [{name: a, url: 'ldap://u:p@x', base: 'dc=x'}]":                 "is not of the form",
		"directories: [{name: a, url: 'ldap://x', base: 'dc=x', user_filter: 'a=b'}]": "is not an LDAP filter",
	} {
		if _, err := LoadText(Flags{State: "/state"}, "/holdfast.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestOnlyLoopbackGoesWithoutTLSByDefault(t *testing.T) {
	for url, want := range map[string]bool{"ldap://ldap.example.org": true, "ldap://192.0.2.1": true, "ldap://[::1]:389": false, "ldaps://ldap.example.org": false} {
		if got := *(Directory{URL: url}).Filled().StartTLS; got != want {
			t.Errorf("%s: StartTLS is %v", url, got)
		}
	}
}

func FuzzAnACLEntryMeansWhatItSpells(f *testing.F) {
	for _, text := range []string{"g:helpdesk:r-x", "default:user:1001:rwX", "d:g:Domain Users:w", "u:d:---", "o::rwx", "u:a:r,u:b:w", "u:a:"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var entry ACLEntry
		if entry.UnmarshalText([]byte(text)) != nil {
			return
		}
		parts := strings.Split(text, ":")
		tag, name, rights := parts[len(parts)-3], parts[len(parts)-2], parts[len(parts)-1]
		want := ACLGrant{Default: len(parts) == 4, IsGroup: tag == "g" || tag == "group", Name: name}
		for _, letter := range rights {
			want.Rights += map[rune]uint16{'r': 4, 'w': 2, 'x': 1, 'X': 1}[letter]
		}
		if got := entry.Grant(); got != want || len(parts) > 4 || name == "" || strings.ContainsAny(name, ",\x00\n") {
			t.Fatalf("%q grants %+v, want %+v", text, got, want)
		}
	})
}
