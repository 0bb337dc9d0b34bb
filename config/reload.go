package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"

	"golang.org/x/sys/unix"
)

// Reload reads the file again, for a daemon that has these settings. It refuses
// a file that may be half written, and a change that takes a restart.
func (c *Config) Reload() (*Config, error) {
	beingWritten := isOpenForWriting(c.File)
	fresh, err := Load(c.Flags)
	if beingWritten || isOpenForWriting(c.File) {
		return nil, &Error{File: c.File, Err: errors.New("is still being written")}
	}
	if err != nil {
		return nil, err
	}
	if err := c.checkWhole(fresh.Text); err != nil {
		return nil, &Error{File: c.File, Err: err}
	}
	for _, fixed := range []struct {
		key     string
		changed bool
	}{
		{"state", fresh.State != c.State},
		{"host.name", fresh.Host.Name != c.Host.Name},
		{"host.listen", fresh.Host.Listen != c.Host.Listen},
		{"agent.workers", fresh.Agent.Workers != c.Agent.Workers},
		{"eventstore", !reflect.DeepEqual(fresh.EventStore, c.EventStore)},
	} {
		if fixed.changed {
			return nil, &Error{File: c.File, Key: fixed.key, Err: errors.New("has changed, which takes a restart; or is the file cut short?")}
		}
	}
	return fresh, nil
}

// checkWhole catches a write that broke off where the rest is still valid: "last: 24"
// cut to "last: 2" would prune what was meant to stay.
func (c *Config) checkWhole(text []byte) error {
	rest, isStart := bytes.CutPrefix(c.Text, text)
	switch {
	case len(bytes.TrimSpace(text)) == 0 && len(bytes.TrimSpace(c.Text)) > 0:
		return errors.New("is empty or gone; to run without settings, restart the daemon")
	case isStart && len(bytes.TrimSpace(rest)) > 0 && !bytes.HasSuffix(text, []byte("\n")):
		return fmt.Errorf("is the file from before, cut off in line %d; if that is meant, end the line", bytes.Count(text, []byte("\n"))+1)
	default:
		return nil
	}
}

// isOpenForWriting asks for a read lease, which the kernel refuses while anybody
// has the file open for writing.
func isOpenForWriting(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close() // which gives the lease back
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	var volume unix.Statfs_t
	_ = unix.Fstatfs(int(file.Fd()), &volume)
	// Network file systems refuse a lease for other reasons too.
	networked := volume.Type == unix.NFS_SUPER_MAGIC || uint32(volume.Type) == unix.SMB2_SUPER_MAGIC || uint32(volume.Type) == unix.CIFS_SUPER_MAGIC
	return errors.Is(err, unix.EAGAIN) && !networked
}

// Salvage returns the defaults, with no more of a broken file than where the
// state is: enough to find a daemon that is running with the file from before.
func Salvage(flags Flags) (*Config, error) {
	file, text, err := findFile(cmp.Or(flags.Config, os.Getenv("HOLDFAST_CONFIG")), defaultLocations(os.Geteuid()).file)
	if err != nil {
		return nil, err
	}
	return LoadText(flags, file, stateLine.Find(text))
}

var stateLine = regexp.MustCompile(`(?m)^\x{FEFF}?state:.*$`)
