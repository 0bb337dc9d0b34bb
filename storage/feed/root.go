package feed

import (
	"errors"
	"maps"

	"golang.org/x/sys/unix"
)

// A root follows one of a dataset's directories. All of it is under the hub's lock.
//
// Events name inodes, and the index says where the last snapshot has those. So no path is ever worked out from the live
// file system, where it could be moving, and it does not matter through which mount or link a change was made.
type root struct {
	standing
	hub          *Hub
	group        *group
	metadataOnly bool
	// lost is why the root no longer knows all that has changed. It then has no index and no marks.
	lost error

	top         *Directory
	directories map[uint64]*Directory
	runs        map[uint64]*run
	indexBytes  int

	// round counts the backups. pending is what has changed since the latest began, and taken, while that is under way,
	// what had changed before.
	round          uint32
	pending, taken dirty
	// strays are the inodes, in runs, that had an event during the backup while the index lacked them. It may yet get them.
	strays map[uint64]uint64
	// unseen are the suspects that the backup has not met so far.
	unseen map[uint64]struct{}
}

// A mark is a name in a directory that is to be looked at in full or, with no name, the directory's own attributes.
type mark struct {
	dir  *Directory
	name string
}

// dirty is what a backup has to visit.
type dirty struct {
	marks map[mark]struct{}
	// suspects are files that may have changed under other names than those that are marked.
	suspects map[uint64]struct{}
	// departed are directories that were moved or removed.
	departed map[uint64]struct{}
	// paths lead from the root.
	paths []string
}

func newDirty() dirty {
	return dirty{marks: map[mark]struct{}{}, suspects: map[uint64]struct{}{}, departed: map[uint64]struct{}{}}
}

// ChangesMax bounds a root's marks, which so take about 10 MB, or 40 MB with the longest names. strayRunsMax bounds its
// strays to about 5 MB, for up to eight million files.
const (
	ChangesMax   = 1 << 17
	strayRunsMax = 1 << 17
)

var (
	errTooMany  = errors.New("more has changed than the change feed keeps track of")
	errReplaced = errors.New("the dataset's directory has been replaced")
)

func newRoot(hub *Hub, at standing, metadataOnly bool) *root {
	r := &root{standing: at, hub: hub, metadataOnly: metadataOnly, runs: map[uint64]*run{}, pending: newDirty()}
	r.top = &Directory{root: r, number: at.top.number}
	r.directories = map[uint64]*Directory{at.top.number: r.top}
	return r
}

func (r *root) lose(why error) {
	if r.lost == nil {
		r.lost, r.directories, r.runs, r.pending, r.taken, r.strays, r.unseen = why, nil, nil, dirty{}, dirty{}, nil, nil
		r.hub.leave(r.group, r)
	}
}

func (r *root) hear(e *event) {
	if r.hub.silentOverlays && e.mayMountOverlay() {
		r.lose(errOverlayMounted)
		return
	}
	var dir *Directory
	if e.dir.number != 0 && e.dir.subvolume == r.standing.top.subvolume {
		if dir = r.directories[e.dir.number]; !dir.isPresent() {
			dir = nil
			r.stray(e.dir.number)
		} else if !e.has(unix.FAN_DELETE_SELF) {
			r.mark(dir, string(e.name))
		} else {
			r.depart(e.dir.number)
		}
	}
	switch {
	case e.file.number == 0 || e.file.subvolume != r.standing.top.subvolume:
	case !e.has(unix.FAN_ONDIR):
		r.hearOfFile(e, dir)
	case dir != nil && e.has(unix.FAN_MOVED_FROM|unix.FAN_DELETE):
		r.depart(e.file.number)
	}
}

// hearOfFile sees to the names that a file has besides the event's own, which is marked unless dir is nil.
func (r *root) hearOfFile(e *event, dir *Directory) {
	number := e.file.number
	found, bit := r.knownRun(number)
	switch {
	case e.has(unix.FAN_DELETE_SELF): // each of its names has an event
		r.forget(number)
		delete(r.pending.suspects, number)
	case found == nil:
		r.stray(number)
	case e.dir.number == 0 && e.has(unix.FAN_ATTRIB): // as when it gains a link
		found.linked |= bit
		r.suspect(number)
	case dir == nil || found.linked&bit != 0:
		r.suspect(number)
	case e.has(unix.FAN_MOVED_TO):
		found.names[number%runLength] = dir.hashOf(string(e.name))
	case found.names[number%runLength] != dir.hashOf(string(e.name)):
		r.suspect(number)
	}
}

func (r *root) mark(dir *Directory, name string) {
	if r.lost == nil {
		r.pending.marks[mark{dir, name}], dir.markedIn = struct{}{}, r.round
		r.checkSize()
	}
}

func (r *root) suspect(number uint64) {
	if r.lost == nil {
		r.pending.suspects[number] = struct{}{}
		r.checkSize()
	}
}

func (r *root) depart(number uint64) {
	if r.lost == nil {
		r.pending.departed[number] = struct{}{}
		r.checkSize()
	}
}

func (r *root) checkSize() {
	if p := &r.pending; len(p.marks)+len(p.suspects)+len(p.departed)+len(p.paths) > ChangesMax {
		r.lose(errTooMany)
	}
}

func (r *root) stray(number uint64) {
	if r.strays == nil {
		return
	}
	key, bit := runOf(number)
	if r.strays[key] |= bit; len(r.strays) > strayRunsMax {
		r.lose(errTooMany)
	}
}

func (r *root) isStray(number uint64) bool {
	key, bit := runOf(number)
	return r.strays[key]&bit != 0
}

// begin starts a backup's round.
func (r *root) begin() {
	r.round++
	r.taken, r.pending = r.pending, newDirty()
	r.strays, r.unseen = map[uint64]uint64{}, maps.Clone(r.taken.suspects)
	// Both the name that such a directory had and the one that it has now are marked, if they are in the dataset.
	for number := range r.taken.departed {
		if dir := r.directories[number]; dir != nil && dir != r.top {
			dir.gone = true
			delete(r.directories, number)
		}
	}
}

// end is for a round whose scan is now the snapshot.
func (r *root) end() {
	for number := range r.unseen {
		r.forget(number)
	}
	r.taken, r.strays, r.unseen = dirty{}, nil, nil
}
