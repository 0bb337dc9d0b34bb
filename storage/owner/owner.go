// Package owner turns the ids of users and groups into their names on this machine, and back.
package owner

import (
	"context"
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	cachedMax     = 1 << 16
	lookupTimeout = 5 * time.Second
)

// Names remembers the names that it has looked up. It is safe for concurrent use.
type Names struct{ cache *lru.Cache[account, string] }

type account struct {
	database string
	id       uint32
}

// NewNames returns Names that know none yet.
func NewNames() *Names {
	cache, _ := lru.New[account, string](cachedMax) // fails only for a size below one
	return &Names{cache}
}

// User returns a user's name, or the id in digits if it has none.
func (n *Names) User(uid uint32) string { return n.name(account{"passwd", uid}) }

// Group returns a group's name, or the id in digits if it has none.
func (n *Names) Group(gid uint32) string { return n.name(account{"group", gid}) }

func (n *Names) name(of account) string {
	name, known := n.cache.Get(of)
	if !known {
		name = lookUp(of)
		n.cache.Add(of, name)
	}
	return name
}

func lookUp(of account) string {
	id := strconv.FormatUint(uint64(of.id), 10)
	if of.database == "passwd" {
		if found, err := user.LookupId(id); err == nil {
			return found.Username
		}
	} else if found, err := user.LookupGroupId(id); err == nil {
		return found.Name
	}
	if fields := askDirectory(of.database, id); fields != nil {
		return fields[0]
	}
	return id
}

// askDirectory finds the accounts of LDAP and Active Directory, which most users of a file server have. Without cgo,
// os/user reads only the local files.
func askDirectory(database, key string) (fields []string) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	line, err := exec.CommandContext(ctx, "getent", "--", database, key).Output()
	if fields = strings.Split(string(line), ":"); err != nil || len(fields) < 3 {
		return nil
	}
	return fields
}

// UserID returns the id that a name, or an id in digits, stands for.
func UserID(name string) (uint32, error) {
	text := name
	if strings.Trim(name, "0123456789") != "" {
		if found, err := user.Lookup(name); err == nil {
			text = found.Uid
		} else if fields := askDirectory("passwd", name); fields != nil {
			text = fields[2]
		}
	}
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("the host knows no user %q; give the uid", name)
	}
	return uint32(id), nil
}
