package spill

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

const directoryPattern = "holdfast-spill-*"

// database is a throw-away Pebble in a directory of its own, which is locked for as long as it is in use.
type database struct {
	*pebble.DB
	options *pebble.Options
	dir     *os.File
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any)  {}
func (quiet) Errorf(string, ...any) {}

func createDatabase(scratch string) (*database, error) {
	if scratch == "" {
		scratch = os.TempDir()
	}
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return nil, err
	}
	removeAbandoned(scratch)
	path, err := os.MkdirTemp(scratch, directoryPattern)
	if err != nil {
		return nil, err
	}
	dir, err := lockDirectory(path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	options := &pebble.Options{
		DisableWAL: true, Logger: quiet{pebble.DefaultLogger}, MemTableSize: 256 << 10,
		FormatMajorVersion: pebble.FormatNewest, L0CompactionThreshold: 16, L0StopWritesThreshold: 1 << 20,
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.EnsureDefaults()
	db, err := pebble.Open(path, options)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(path), dir.Close())
	}
	return &database{DB: db, options: options, dir: dir}, nil
}

// add ingests rows as one sorted file. Unlike a batch, which Pebble flushes in the background and retries for ever,
// that reports a full disk to the caller.
func (d *database) add(rows map[string]string) error {
	if len(rows) == 0 {
		return nil
	}
	path := filepath.Join(d.dir.Name(), "incoming")
	file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	writer := sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.options.MakeWriterOptions(0, d.TableFormat()))
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		if err = writer.Set([]byte(key), []byte(rows[key])); err != nil {
			break
		}
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	return d.Ingest(context.Background(), []string{path})
}

func (d *database) discard() {
	// Whatever stays behind is removed by the next table that spills here.
	_ = errors.Join(d.Close(), os.RemoveAll(d.dir.Name()), d.dir.Close())
}

func lockDirectory(path string) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// removeAbandoned removes the tables of processes that were killed. The age spares one that is about to be locked.
func removeAbandoned(scratch string) {
	entries, _ := os.ReadDir(scratch)
	for _, entry := range entries {
		if ours, _ := filepath.Match(directoryPattern, entry.Name()); !ours {
			continue
		}
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if dir, err := lockDirectory(filepath.Join(scratch, entry.Name())); err == nil {
			_ = errors.Join(os.RemoveAll(dir.Name()), dir.Close())
		}
	}
}
