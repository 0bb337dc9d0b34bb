package search

import (
	"context"
	"math"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/holdfast/holdfast/storage/crew"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

const (
	// groupsMax owners or extensions are told apart. Any beyond those count as Other.
	groupsMax = 100_000
	// Other is the key of the groups beyond groupsMax.
	Other = "(other)"
	// otherOwner is the one uid that no file can have.
	otherOwner = math.MaxUint32

	// A node of a listing gets a tally of its own, and a worker, once it has so many entries below it.
	talliedEntriesMin = 512
	// rememberedRowsMax rows of about 100 bytes are remembered: 25 MB, enough for some ten million files.
	rememberedRowsMax = 250_000
)

type age struct {
	name    string
	daysMax int64
}

var ages = [...]age{
	{"under 1 day", 1}, {"1 to 7 days", 7}, {"7 to 30 days", 30}, {"30 to 90 days", 90},
	{"90 days to 1 year", 365}, {"1 to 3 years", 3 * 365}, {"over 3 years", 0},
}

// tally adds up files by owner, extension and age at once, since reading them is what takes the time.
type tally struct {
	owners     map[uint32]*tree.Totals
	extensions map[string]*tree.Totals
	ages       [len(ages)]tree.Totals
	// The ages hold from the second when they were counted, until the first file passes into another.
	from, until int64
	damaged     bool
}

func newTally(now int64) *tally {
	return &tally{owners: map[uint32]*tree.Totals{}, extensions: map[string]*tree.Totals{}, from: now, until: math.MaxInt64}
}

func (t *tally) rows() int { return len(t.owners) + len(t.extensions) + len(t.ages) }

func addTotals(to *tree.Totals, more tree.Totals) {
	to.Files, to.Bytes, to.Allocated = to.Files+more.Files, to.Bytes+more.Bytes, to.Allocated+more.Allocated
}

func addToGroup[Key comparable](groups map[Key]*tree.Totals, key, other Key, more tree.Totals) {
	totals := groups[key]
	if totals == nil && len(groups) >= groupsMax {
		key, totals = other, groups[other]
	}
	if totals == nil {
		totals = new(tree.Totals)
		groups[key] = totals
	}
	addTotals(totals, more)
}

func (t *tally) addFile(file *tree.Entry) {
	weight, extension := tree.Totals{Files: 1, Bytes: file.Size, Allocated: file.Allocated}, Extension(file.Name)
	addToGroup(t.owners, file.UID, otherOwner, weight)
	if totals := t.extensions[extension]; totals != nil {
		addTotals(totals, weight)
	} else {
		addToGroup(t.extensions, strings.Clone(extension), Other, weight) // or else it would keep its whole listing in memory
	}
	const day = 24 * 60 * 60
	i := 0
	for i < len(ages)-1 && file.Mtime.Seconds <= t.from-ages[i].daysMax*day {
		i++
	}
	if addTotals(&t.ages[i], weight); i < len(ages)-1 && file.Mtime.Seconds < t.until-ages[i].daysMax*day {
		t.until = file.Mtime.Seconds + ages[i].daysMax*day
	}
}

func (t *tally) merge(other *tally) {
	for uid, totals := range other.owners {
		addToGroup(t.owners, uid, otherOwner, *totals)
	}
	for extension, totals := range other.extensions {
		addToGroup(t.extensions, extension, Other, *totals)
	}
	for i, totals := range other.ages {
		addTotals(&t.ages[i], totals)
	}
	t.until, t.damaged = min(t.until, other.until), t.damaged || other.damaged
}

// Tallies remembers what the files below large listings add up to. Snapshots share listings, so the usage of a new one
// costs what has changed. The zero value is ready, and it is safe for concurrent use.
type Tallies struct {
	mu     sync.Mutex
	recent *simplelru.LRU[store.ID, *tally]
	rows   int
}

func (known *Tallies) get(listing store.ID, now int64) *tally {
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.recent == nil {
		return nil
	}
	if t, found := known.recent.Get(listing); found && t.from <= now && now < t.until {
		return t
	}
	return nil
}

func (known *Tallies) put(listing store.ID, t *tally) {
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.recent == nil {
		// It fails only for a size below one.
		known.recent, _ = simplelru.NewLRU(rememberedRowsMax, func(_ store.ID, gone *tally) { known.rows -= gone.rows() })
	}
	known.recent.Remove(listing)
	known.recent.Add(listing, t)
	for known.rows += t.rows(); known.rows > rememberedRowsMax; {
		known.recent.RemoveOldest()
	}
}

type counter struct {
	objects tree.Getter
	known   *Tallies
	now     int64

	mu sync.Mutex
	damage
}

type worker = crew.Worker[struct{}]

// count returns a tally that must not be changed. Beside damage, it is of what could be read.
func count(ctx context.Context, objects tree.Getter, known *Tallies, query UsageQuery) (*tally, error) {
	c := &counter{objects: objects, known: known, now: query.Now.Unix()}
	if !query.Directory.IsDir() {
		counted := newTally(c.now)
		counted.addFile(query.Directory)
		return counted, nil
	}
	var counted *tally
	err := crew.Run(ctx, make([]struct{}, max(query.Workers, 1)), func(w *worker) (err error) {
		counted, err = c.large(w, tree.NewPath(query.At), query.Directory.Content.ID)
		return err
	})
	if err != nil {
		return nil, err
	}
	return counted, c.or(nil)
}

// large returns the tally of a node, from memory if it can.
func (c *counter) large(w *worker, path *tree.Path, listing store.ID) (*tally, error) {
	if remembered := c.known.get(listing, c.now); remembered != nil {
		return remembered, nil
	}
	var (
		own, delegated = newTally(c.now), newTally(c.now)
		merging        sync.Mutex
		group          = w.Group(false)
	)
	err := c.add(w, own, path, listing, func(path *tree.Path, listing store.ID) {
		group.Go(func(w *worker) error {
			counted, err := c.large(w, path, listing)
			if err == nil {
				merging.Lock()
				defer merging.Unlock()
				delegated.merge(counted)
			}
			return err
		})
	})
	if err := group.Finish(err); err != nil {
		return nil, err
	}
	if own.merge(delegated); !own.damaged {
		c.known.put(listing, own)
	}
	return own, nil
}

// add counts a node's files and its small children, and delegates the large ones.
func (c *counter) add(w *worker, into *tally, path *tree.Path, listing store.ID, delegate func(*tree.Path, store.ID)) error {
	parts, entries, err := tree.ReadNode(c.objects, listing)
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		into.damaged = true
		return c.pass(path.String(), err)
	}
	child := func(path *tree.Path, listing store.ID, totals tree.Totals) error {
		if totals.Entries() >= talliedEntriesMin {
			delegate(path, listing)
		} else if totals.Files > 0 {
			return c.add(w, into, path, listing, delegate)
		}
		return nil
	}
	err = w.Err()
	for i := 0; err == nil && i < len(parts); i++ {
		err = child(path, parts[i].ID, parts[i].Totals)
	}
	for i := 0; err == nil && i < len(entries); i++ {
		if entry := &entries[i]; entry.IsDir() {
			err = child(path.Child(entry.Name), entry.Content.ID, entry.Totals)
		} else {
			into.addFile(entry)
		}
	}
	return err
}
