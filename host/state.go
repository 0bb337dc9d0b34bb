package host

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/events"
)

// The names in a state directory. The workspace has others.
const (
	journalName = "journal"
	socketName  = "socket"
)

var errNoState = errors.New("there is no home directory to keep the state in; name a directory with --state")

func openJournal(options Options) (*events.Journal, error) {
	state := options.Config.State
	switch {
	case options.Purpose == ReadStore:
		return nil, nil
	case options.Purpose == RunAlone:
		return events.OpenMemory()
	case state == "":
		return nil, errNoState
	case options.Purpose != ReadJournal:
		if err := prepareState(state); err != nil {
			return nil, err
		}
	}
	return events.Open(filepath.Join(state, journalName), events.Options{
		ReadOnly: options.Purpose == ReadJournal, Log: options.Log, Backlog: journalBacklog(options.Config),
	})
}

// prepareState makes the state directory, private. One that already has other uses keeps its mode: all that Holdfast
// puts in it is private by itself.
func prepareState(state string) error {
	if err := os.MkdirAll(state, 0o700); err != nil {
		return fmt.Errorf("create the state directory: %w", err)
	}
	if entries, err := os.ReadDir(state); err == nil && len(entries) == 0 && ownState(state) != "" {
		return os.Chmod(state, 0o700)
	}
	if owner, exists := ownerOf(filepath.Join(state, journalName)); exists && owner != os.Geteuid() {
		// Root would leave files there that the owner cannot open.
		return fmt.Errorf("the state in %s belongs to %s; run this as that user, or name another with --state", state, userName(owner))
	}
	return nil
}

// ownState returns the state directory if this user may keep a cache in it, and otherwise "".
func ownState(state string) string {
	owner, exists := ownerOf(filepath.Join(state, journalName))
	if !exists {
		owner, exists = ownerOf(state)
	}
	if state == "" || !exists || owner != os.Geteuid() {
		return ""
	}
	return state
}

func ownerOf(path string) (uid int, exists bool) {
	var status unix.Stat_t
	err := unix.Stat(path, &status)
	return int(status.Uid), err == nil
}

func userName(uid int) string {
	if found, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return found.Username
	}
	return "uid " + strconv.Itoa(uid)
}
