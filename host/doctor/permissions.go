package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/setup"
	"github.com/holdfast/holdfast/storage/seal"
)

func (e *examination) checkPermissions(context.Context) {
	e.checkConfigFile()
	e.checkOwnDirectory("the state", e.settings.State)
	e.checkOwnDirectory("the store", e.settings.Store)
	for _, file := range e.named().Files() {
		e.checkNamedFile(file[0], file[1])
	}
	for _, d := range e.datasets() {
		for _, path := range d.Paths {
			switch err := unix.Access(path, unix.R_OK|unix.X_OK); {
			case errors.Is(err, fs.ErrNotExist):
				e.fail("mount or create it, or mend the dataset's paths", "%s, of dataset %q, does not exist", path, d.Name)
			case err != nil:
				e.fail("run Holdfast as root, or as a user who may read it", "%s, of dataset %q, cannot be read: %v", path, d.Name, err)
			}
		}
	}
	for _, replica := range e.settings.Replicas {
		e.checkWritable("the replica of "+replica.Dataset, replica.Path)
	}
	e.otherwiseOK("each dataset's directories can be read; the state, the store and the secrets are private")
}

func (e *examination) checkConfigFile() {
	file := e.settings.File
	info, err := os.Stat(file)
	switch {
	case err != nil || !info.Mode().IsRegular():
	case info.Mode()&0o022 != 0:
		e.fail("chmod go-w "+setup.ShellWord(file), "other users can change %s, and so have commands run as the daemon's user", file)
	case info.Mode()&0o004 != 0 && e.holdsSecrets():
		e.warn("chmod o-r "+setup.ShellWord(file), "every user can read %s, which has a DSN or a webhook's URL", file)
	}
}

func (e *examination) holdsSecrets() bool {
	return !reflect.DeepEqual(e.settings.Catalog, e.settings.Hidden()) ||
		slices.ContainsFunc(e.settings.Notify, func(recipient config.Notify) bool { return recipient.URL != "" })
}

// checkOwnDirectory passes over a store that is no directory, and a state that there is no home for.
func (e *examination) checkOwnDirectory(what, path string) {
	if !filepath.IsAbs(path) || !e.checkWritable(what, path) {
		return
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&0o077 != 0 {
		e.warn("chmod 700 "+setup.ShellWord(path), "%s in %s is open to other users", what, path)
	}
}

func (e *examination) checkWritable(what, path string) bool {
	existing := nearestExisting(path)
	if info, err := os.Stat(existing); err == nil && !info.IsDir() {
		e.fail("choose another place for it", "%s cannot be in %s, since %s is no directory", what, path, existing)
		return false
	}
	err := unix.Access(existing, unix.W_OK|unix.X_OK)
	switch {
	case errors.Is(err, unix.EROFS):
		e.fail("mount its file system for writing", "%s in %s is on a read-only file system", what, path)
	case err != nil:
		e.fail("run Holdfast as the owner of "+existing+", or choose another place", "%s in %s cannot be written: %v", what, path, err)
	}
	return err == nil
}

// nearestExisting returns the path or, if that has yet to be made, the directory in which it would begin.
func nearestExisting(path string) string {
	for {
		if _, err := os.Stat(path); err == nil || path == filepath.Dir(path) {
			return path
		}
		path = filepath.Dir(path)
	}
}

// checkNamedFile looks at a key, password or certificate that the settings name under a key.
func (e *examination) checkNamedFile(key, path string) {
	info, err := os.Stat(path)
	if err == nil {
		err = unix.Access(path, unix.R_OK)
	}
	isStoreKey := strings.HasSuffix(key, "key_file") && (key == "key_file" || strings.HasPrefix(key, "vaults["))
	switch {
	case errors.Is(err, fs.ErrNotExist) && isStoreKey:
		e.fail(`put your copy of the key there; for a new store "holdfast key new FILE" makes one, and for a new vault "holdfast vault init NAME"`,
			"%s: %s does not exist", key, path)
	case err != nil:
		e.fail("put the file there, for Holdfast's user to read", "%s: %s cannot be read: %v", key, path, withoutPath(err))
	case strings.HasSuffix(key, "ca_file"), strings.HasSuffix(key, "cert_file"):
	case info.Mode()&0o007 != 0:
		e.warn("chmod 600 "+setup.ShellWord(path), "%s: %s is a secret, and is open to every user", key, path)
	}
	if err == nil && isStoreKey {
		if _, err := seal.ReadKeyFile(path); err != nil {
			e.fail("put your copy of the key there", "%s: %v", key, err)
		}
	}
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
