// Package secret keeps private files in a host's state directory. The journal names them, and never holds them.
package secret

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/holdfast/holdfast/storage/durable"
)

// Dir is a directory that only its owner can enter.
type Dir string

// In returns the directory of a state directory.
func In(state string) Dir { return Dir(filepath.Join(state, "secrets")) }

// Path returns where a secret is.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Read returns a secret.
func (d Dir) Read(name string) ([]byte, error) { return os.ReadFile(d.Path(name)) }

// Write durably stores a secret, whole or not at all.
func (d Dir) Write(name string, value []byte) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	return errors.Join(durable.Replace(d.Path(name), value), durable.Sync(filepath.Dir(string(d))))
}

// Remove removes a secret that nothing names any more, so that it does no harm if it stays.
func (d Dir) Remove(name string) {
	if name != "" {
		_ = os.Remove(d.Path(name))
	}
}
