package tree

import (
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/holdfast/holdfast/storage/store"
)

// Cursor reads a listing in the order of its names, and loads a part only when it has to.
type Cursor struct {
	objects Getter
	from    string
	last    string
	// entries are what is left of the current leaf, and parts what comes after it, the nearest last.
	entries []Entry
	parts   []pendingPart
	blank   []Entry
}

type pendingPart struct {
	Part
	level int
}

const levelUnknown = levelMax + 1

// NewCursor starts at the first name that is not less than from. Anything but a directory has no entries.
func NewCursor(objects Getter, directory *Entry, from string) *Cursor {
	c := &Cursor{objects: objects, from: from}
	if directory != nil && directory.IsDir() && directory.Content.ID != (store.ID{}) {
		c.parts = []pendingPart{{Part{ID: directory.Content.ID}, levelUnknown}}
	}
	return c
}

// Lend gives the cursor blank entries to put its next leaf in. What it returns then lasts only as long as those do.
func (c *Cursor) Lend(blank []Entry) { c.blank = blank }

// Peek returns the next entry without passing it, or nil at the end. An error passes over the part that is damaged, so
// that the caller can go on with the rest.
func (c *Cursor) Peek() (*Entry, error) {
	for c.atPart() {
		if err := c.load(); err != nil {
			return nil, err
		}
	}
	if len(c.entries) == 0 {
		return nil, nil
	}
	return &c.entries[0], nil
}

// Next is Peek, and passes the entry.
func (c *Cursor) Next() (*Entry, error) {
	entry, err := c.Peek()
	if entry != nil {
		c.entries = c.entries[1:]
	}
	return entry, err
}

// NextUpTo is Next, but returns nil rather than an entry beyond a name, and loads nothing that lies beyond it.
func (c *Cursor) NextUpTo(name string) (*Entry, error) {
	if len(c.entries) == 0 && c.last >= name {
		return nil, nil
	}
	if entry, err := c.Peek(); entry == nil || entry.Name > name {
		return nil, err
	}
	return c.Next()
}

// NextLeaf returns the rest of the next leaf, or nothing at the end.
func (c *Cursor) NextLeaf() ([]Entry, error) {
	_, err := c.Peek()
	entries := c.entries
	c.entries = nil
	return entries, err
}

func (c *Cursor) atPart() bool { return len(c.entries) == 0 && len(c.parts) > 0 }

func (c *Cursor) nextPart() pendingPart { return c.parts[len(c.parts)-1] }

func (c *Cursor) dropPart() { c.parts = c.parts[:len(c.parts)-1] }

func (c *Cursor) load() error {
	part := c.nextPart()
	c.dropPart()
	data, err := c.objects.Get(part.ID)
	if err != nil {
		return err
	}
	node, err := decodeListingInto(c.blank, data)
	if err != nil || node.level == 0 {
		c.blank = nil
	}
	if err != nil {
		return err
	}
	if part.level != levelUnknown && node.level != part.level || node.level == 0 && node.entries[0].Name <= c.last {
		return fmt.Errorf("the snapshot is %w: the parts of a listing are out of order", store.ErrDamaged)
	}
	if node.level == 0 {
		c.last = node.entries[len(node.entries)-1].Name
		c.entries = node.entries[sort.Search(len(node.entries), func(i int) bool { return node.entries[i].Name >= c.from }):]
	}
	for _, child := range slices.Backward(node.parts) {
		if child.Last >= c.from {
			c.parts = append(c.parts, pendingPart{child, node.level - 1})
		}
	}
	return nil
}

// Entries yields a directory's entries. After an error it goes on with the parts that can be read.
func Entries(objects Getter, directory *Entry) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for cursor := NewCursor(objects, directory, ""); ; {
			if entry, err := cursor.Next(); entry == nil && err == nil || !yield(entry, err) {
				return
			}
		}
	}
}

// Find returns the entry with a name, or nil.
func Find(objects Getter, directory *Entry, name string) (*Entry, error) {
	entry, err := NewCursor(objects, directory, name).Peek()
	if entry == nil || entry.Name != name {
		return nil, err
	}
	return entry, nil
}

// Pair visits the names of two directories in order, with nil where one lacks the name. It passes over the parts that
// they share without loading them, so its cost follows their difference.
func Pair(objects Getter, before, after *Entry, visit func(before, after *Entry) error) error {
	return PairFrom(objects, before, after, "", visit)
}

// PairFrom is Pair, from the first name that is not less than from.
func PairFrom(objects Getter, before, after *Entry, from string, visit func(before, after *Entry) error) error {
	left, right := NewCursor(objects, before, from), NewCursor(objects, after, from)
	for {
		var err error
		switch {
		case left.atPart() && right.atPart() && left.nextPart().ID == right.nextPart().ID:
			left.dropPart()
			right.dropPart()
		case left.atPart() && right.atPart() && left.nextPart().level == right.nextPart().level:
			if err = left.load(); err == nil {
				err = right.load()
			}
		case left.atPart() && (!right.atPart() || left.nextPart().level > right.nextPart().level):
			err = left.load()
		case right.atPart():
			err = right.load()
		case len(left.entries) == 0 && len(right.entries) == 0:
			return nil
		default:
			err = visit(takeLeast(left, right))
		}
		if err != nil {
			return err
		}
	}
}

// takeLeast passes the least name that either cursor stands at, in one or both.
func takeLeast(left, right *Cursor) (fromLeft, fromRight *Entry) {
	hasLeft, hasRight := len(left.entries) > 0, len(right.entries) > 0
	if hasLeft && (!hasRight || left.entries[0].Name <= right.entries[0].Name) {
		fromLeft = &left.entries[0]
	}
	if hasRight && (!hasLeft || right.entries[0].Name <= left.entries[0].Name) {
		fromRight, right.entries = &right.entries[0], right.entries[1:]
	}
	if fromLeft != nil {
		left.entries = left.entries[1:]
	}
	return fromLeft, fromRight
}
