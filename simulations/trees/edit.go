package trees

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Edit makes so many changes: to contents, metadata, names and types.
func (r *Random) Edit(edits int) {
	r.t.Helper()
	anything := func(fs.FileMode) bool { return true }
	kinds := []struct {
		suits func(fs.FileMode) bool
		apply func(path string)
	}{
		{fs.FileMode.IsRegular, r.overwriteUnseen},
		{fs.FileMode.IsRegular, r.append},
		{fs.FileMode.IsRegular, r.truncate},
		{anything, r.changeMetadata},
		{anything, r.remove},
		{anything, r.replace},
		{anything, r.move},
		{fs.FileMode.IsDir, r.move},
		{anything, r.moveIntoNewDirectory},
		{anything, r.moveAndReplace},
		{fs.FileMode.IsDir, r.dissolve},
		{anything, func(string) { r.Grow(3) }},
	}
	for range edits {
		kind := pick(r, kinds)
		if paths := r.find(kind.suits); len(paths) > 0 {
			kind.apply(pick(r, paths))
		} else {
			r.Grow(3)
		}
	}
}

// overwriteUnseen changes bytes but neither the size nor the mtime.
func (r *Random) overwriteUnseen(path string) {
	if before := r.lstat(path); before.Size >= 4 {
		r.writeAt(path, Noise(r.random.Uint64(), 4), r.random.Int64N(before.Size-3))
		r.setMtime(path, before.Mtim)
	}
}

func (r *Random) append(path string) { r.writeAt(path, r.noise(10_000), r.lstat(path).Size) }

func (r *Random) truncate(path string) {
	r.check(os.Truncate(path, r.random.Int64N(2*r.lstat(path).Size+1)))
}

func (r *Random) remove(path string) { r.check(os.RemoveAll(path)) }

func (r *Random) replace(path string) {
	r.remove(path)
	r.makeAnything(path)
}

func (r *Random) makeAnything(path string) {
	if r.random.IntN(2) == 0 {
		r.makeOther(path)
		return
	}
	r.makeDirectory(path)
	r.makeOther(r.freeName(path))
}

// outside returns a free name that is not below the path.
func (r *Random) outside(path string) string {
	dirs := slices.DeleteFunc(r.find(fs.FileMode.IsDir), func(dir string) bool { return strings.HasPrefix(dir+"/", path+"/") })
	return r.freeName(pick(r, append(dirs, r.root)))
}

func (r *Random) move(path string) { r.check(os.Rename(path, r.outside(path))) }

func (r *Random) moveIntoNewDirectory(path string) {
	dir := r.outside(path)
	r.makeDirectory(dir)
	r.check(os.Rename(path, r.freeName(dir)))
}

// moveAndReplace is how logs are rotated.
func (r *Random) moveAndReplace(path string) {
	r.move(path)
	r.makeAnything(path)
}

// dissolve moves some entries out of a directory, and removes it with the rest.
func (r *Random) dissolve(dir string) {
	entries, err := os.ReadDir(dir)
	r.check(err)
	for _, entry := range entries {
		if r.random.IntN(3) > 0 {
			r.check(os.Rename(filepath.Join(dir, entry.Name()), r.outside(dir)))
		}
	}
	r.remove(dir)
}
