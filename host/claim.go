package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A daemon's supervisor holds a lock on this file in the state directory. It outlasts each host, so that a command waits
// for a host that is being restarted and does not take its place, perhaps with other settings.
const claimName = "daemon.lock"

// ClaimForDaemon fails if the state directory has a daemon already.
func ClaimForDaemon(state string) (io.Closer, error) {
	if state == "" {
		return nil, errNoState
	}
	if err := prepareState(state); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(state, claimName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) {
		err = fmt.Errorf("a daemon is already running on %s", state)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// HasDaemon says whether a daemon has claimed the state directory. It takes no lock, which might keep one from starting.
func HasDaemon(state string) bool {
	file, err := os.Open(filepath.Join(state, claimName))
	if err != nil {
		return false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	return state != "" && unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}
