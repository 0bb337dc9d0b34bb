package feed

import (
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/holdfast/holdfast/storage/tree"
)

// A Directory is one that a scan has listed, at the place where the snapshot has it. The methods of a nil one do nothing.
type Directory struct {
	root   *root
	parent *Directory
	name   string
	number uint64
	// markedIn is the last round in which it got a mark.
	markedIn uint32
	// gone says that it has been moved or removed, with all below it.
	gone bool
}

func (d *Directory) isPresent() bool {
	for ; d != nil && !d.gone; d = d.parent {
		if d.parent == nil {
			return true
		}
	}
	return false
}

// Inodes are kept as bits in runs of 64 numbers, since file systems give neighbours such numbers.
const runLength = 64

func runOf(number uint64) (run, bit uint64) { return number / runLength, 1 << (number % runLength) }

// A run tells which of its inodes are files of the dataset, and where to look for their names.
type run struct {
	// linked are those that may have several names.
	known, linked uint64
	// names has a hash of each file's directory and name. An event may give a name that its file has lost since it was opened.
	names [runLength]uint32
	homes []*Directory
	// scattered says that there are more homes than are kept.
	scattered bool
}

func (d *Directory) hashOf(name string) uint32 { return uint32(xxh3.HashStringSeed(name, d.number)) }

// Limits of one root's index, and what its parts take. A million files with numbers close together make 6 MB.
const (
	indexBytesMax  = 256 << 20
	directoryBytes = 100
	runBytes       = 360
	homeBytes      = 12
	homesMax       = 256
)

var errTooLarge = errors.New("the dataset has more files and directories than the change feed follows")

// grow needs the hub's lock.
func (r *root) grow(bytes int) {
	if r.indexBytes += bytes; r.indexBytes > indexBytesMax {
		r.lose(errTooLarge)
	}
}

// Enter notes a subdirectory on the same volume, before it is listed.
func (d *Directory) Enter(name string, number uint64) *Directory {
	if d == nil {
		return nil
	}
	r := d.root
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	old := r.directories[number]
	switch {
	case r.lost != nil:
		return nil
	case old != nil && old.parent == d && old.name == name && !old.gone:
		return old
	case old == r.top:
		r.lose(errReplaced)
		return nil
	}
	entered := &Directory{root: r, parent: d, name: name, number: number}
	r.directories[number] = entered
	// Events since the view was made had no place to go, or went to where the directory was before.
	if r.isStray(number) || old != nil && old.markedIn == r.round {
		r.mark(d, name)
	}
	if old != nil {
		old.gone = true
	}
	r.grow(directoryBytes + len(name))
	return entered
}

// Revisit has the next scan look at a name in full, whether or not there is an event for it.
func (d *Directory) Revisit(name string) {
	if d == nil {
		return
	}
	d.root.hub.mu.Lock()
	defer d.root.hub.mu.Unlock()
	d.root.mark(d, name)
}

// Saw notes entries that a scan has put in the directory's listing.
func (d *Directory) Saw(entries []tree.Entry) {
	if d == nil {
		return
	}
	r := d.root
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	var (
		current *run
		key     uint64
	)
	for i := 0; i < len(entries) && r.lost == nil; i++ {
		entry := &entries[i]
		if entry.Has(tree.ReadAgain|tree.Unreadable|tree.MountPoint) || entry.Has(tree.ContentAbsent) && (entry.IsDir() || !r.metadataOnly) {
			r.mark(d, entry.Name)
		}
		if entry.IsDir() || r.lost != nil {
			continue
		}
		next, bit := runOf(entry.Inode)
		if current == nil || next != key {
			current, key = r.settle(next, d), next
		}
		current.names[entry.Inode%runLength] = d.hashOf(entry.Name)
		if current.known |= bit; entry.Links > 1 {
			current.linked |= bit
		}
		if r.strays[key]&bit != 0 {
			r.suspect(entry.Inode)
		}
		delete(r.unseen, entry.Inode)
	}
}

// settle returns a run, with a directory among its homes.
func (r *root) settle(key uint64, home *Directory) *run {
	found, bytes := r.runs[key], 0
	if found == nil {
		found, bytes = &run{}, runBytes
		r.runs[key] = found
	}
	if !found.scattered && !slices.Contains(found.homes, home) {
		if len(found.homes) == homesMax {
			found.homes = slices.DeleteFunc(found.homes, func(d *Directory) bool { return !d.isPresent() })
		}
		found.homes, bytes = append(found.homes, home), bytes+homeBytes
		found.scattered = len(found.homes) > homesMax
	}
	r.grow(bytes)
	return found
}

// knownRun returns the run and the bit of one of the dataset's files, and nil for any other.
func (r *root) knownRun(number uint64) (*run, uint64) {
	key, bit := runOf(number)
	if found := r.runs[key]; found != nil && found.known&bit != 0 {
		return found, bit
	}
	return nil, 0
}

// forget is for an inode that has left the dataset, and whose number may be given to any file.
func (r *root) forget(number uint64) {
	if found, bit := r.knownRun(number); found != nil {
		found.known, found.linked = found.known&^bit, found.linked&^bit
	}
}
