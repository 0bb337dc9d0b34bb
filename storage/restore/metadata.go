package restore

import (
	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/metadata"
	"github.com/holdfast/holdfast/storage/tree"
)

// setMetadata sets all that it can, and returns the first failure.
func (r *restorer) setMetadata(file dirfd.File, entry *tree.Entry, hasStaleXattrs bool) error {
	unprivileged, err := metadata.Write(file, entry, metadata.WriteOptions{StaleXattrs: hasStaleXattrs, Atime: r.snapshot.Atime, OnlyIfDifferent: !hasStaleXattrs})
	if unprivileged {
		r.unprivileged.Add(1)
	}
	if err != nil {
		return inexactError{err}
	}
	return nil
}
