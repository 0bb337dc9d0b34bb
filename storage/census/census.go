// Package census goes through the names below a directory, for whoever only wants to count them.
//
// Unlike filepath.WalkDir it does not sort, and so holds only a batch of names and the paths of the directories that it has
// yet to read. It asks for no entry's status, and passes over what it cannot read.
package census

import (
	"io/fs"
	"iter"
	"os"
	"path"
	"syscall"
)

const batchSize = 1024

// Below yields the entries below top, in no order. It follows a link only in top itself. Unless leftOut is nil, it is given
// each directory's path from top, and can leave that directory out with all that it holds.
func Below(top string, leftOut func(directory string) bool) iter.Seq[fs.DirEntry] {
	return func(yield func(fs.DirEntry) bool) {
		for pending := []string{""}; len(pending) > 0; {
			directory := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			for entry := range entriesOf(top + "/" + directory) {
				if entry.IsDir() {
					child := path.Join(directory, entry.Name())
					if leftOut != nil && leftOut(child) {
						continue
					}
					pending = append(pending, child)
				}
				if !yield(entry) {
					return
				}
			}
		}
	}
}

func entriesOf(directory string) iter.Seq[fs.DirEntry] {
	return func(yield func(fs.DirEntry) bool) {
		dir, err := os.OpenFile(directory, os.O_RDONLY|syscall.O_DIRECTORY, 0) // never a FIFO, which would block
		if err != nil {
			return
		}
		defer dir.Close()
		for err == nil {
			var batch []fs.DirEntry
			batch, err = dir.ReadDir(batchSize)
			for _, entry := range batch {
				if !yield(entry) {
					return
				}
			}
		}
	}
}
