// Package durable writes small private files so that they outlast a power cut.
package durable

import (
	"errors"
	"os"
	"path/filepath"
)

// Replace gives a file new contents, whole or not at all, and syncs it and its directory. A path has one writer at a
// time. So the temporary name is fixed, and the next write takes over what a crash has left of a secret.
func Replace(path string, contents []byte) error {
	dir := filepath.Dir(path)
	file, err := os.OpenFile(filepath.Join(dir, "."+filepath.Base(path)+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(contents)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return Sync(dir)
}

// Sync makes the contents of files durable, and the names in directories.
func Sync(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
