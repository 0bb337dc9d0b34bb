package durable

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
)

// Create writes a new file, whole or not at all, and makes its directory if need be. It fails with fs.ErrExist rather than
// replace one, so any number of writers may try at once.
func Create(path string, contents []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(dir, ".holdfast-*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.Write(contents)
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	linkErr := os.Link(temporary.Name(), path)
	// A file that is there is synced too: it may be that of an attempt which was cut off.
	return cmp.Or(Sync(dir, filepath.Dir(dir)), linkErr)
}
