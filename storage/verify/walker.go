package verify

import (
	"context"
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// walker puts every object of a snapshot to a check, and passes over the directories and large files that passed before,
// and over such parts of them. A history therefore costs what changed in it.
type walker struct {
	ctx     context.Context
	objects tree.Getter
	check   func(store.ID) error
	sound   *spill.Table
	found   func(path string, err error) error
	faults  int
}

func (w *walker) Get(id store.ID) ([]byte, error) {
	if err := w.check(id); err != nil {
		return nil, err
	}
	return w.objects.Get(id)
}

func (w *walker) snapshot(s *snapshot.Snapshot, found func(path string, err error) error) error {
	w.found = found
	return w.entry(nil, &s.Top)
}

func (w *walker) fault(path *tree.Path, err error) error {
	if err == nil || store.IsInconclusive(err) {
		return err
	}
	w.faults++
	if path == nil {
		return w.found(".", err)
	}
	return w.found(path.String(), err)
}

func (w *walker) entry(path *tree.Path, entry *tree.Entry) error {
	if entry.Has(tree.ContentAbsent) || !entry.IsDir() && entry.Type != tree.File {
		return nil
	}
	if !entry.IsDir() && !entry.Content.Extents {
		return w.file(path, entry)
	}
	key := string(entry.Content.ID[:])
	if _, seen, err := w.sound.Get(key); seen || err != nil {
		return err
	}
	faults, descend := w.faults, w.file
	if entry.IsDir() {
		descend = w.directory
	}
	if err := descend(path, entry); err != nil || w.faults > faults {
		return err
	}
	if err := w.sound.Set(key, ""); err != nil {
		return err
	}
	return context.Cause(w.ctx)
}

func (w *walker) file(path *tree.Path, file *tree.Entry) error {
	return w.fault(path, tree.EachExtentVia(w, file, w.list, func(extent tree.Extent) error {
		if extent.IsHole() {
			return nil
		}
		return w.check(extent.ID)
	}))
}

// list is a tree.Descent. What else a list is checked against is part of its key.
func (w *walker) list(list tree.Extent, level int, descend func() error) error {
	key := fmt.Sprintf("%s list %d %d", list.ID[:], level, list.Length)
	// An error from here would be taken for damage, and a table that fails costs only time.
	if _, seen, _ := w.sound.Get(key); seen {
		return nil
	}
	if err := descend(); err != nil {
		return err
	}
	_ = w.sound.Set(key, "")
	return nil
}

func (w *walker) directory(path *tree.Path, directory *tree.Entry) error {
	for cursor := tree.NewCursor(w, directory, ""); ; {
		var entries []tree.Entry
		leaf, err := cursor.UpcomingLeaf()
		if err == nil {
			if skipped, err := w.skipLeaf(cursor, leaf); err != nil {
				return err
			} else if skipped {
				continue
			}
			entries, err = cursor.NextLeaf()
		}
		switch {
		case err != nil:
			err = w.fault(path, fmt.Errorf("some of its entries are lost: %w", err))
		case len(entries) == 0:
			return nil
		default:
			err = w.leaf(path, leaf, entries)
		}
		if err != nil {
			return err
		}
	}
}

func leafKey(leaf store.ID) string { return string(leaf[:]) + " leaf" }

func (w *walker) skipLeaf(cursor *tree.Cursor, leaf store.ID) (bool, error) {
	if leaf == (store.ID{}) {
		return false, nil
	}
	names, seen, err := w.sound.Get(leafKey(leaf))
	first, last, _ := strings.Cut(names, "/")
	return seen && cursor.SkipLeaf(first, last), err
}

// leaf checks entries. Their leaf has the zero id if it is the whole listing.
func (w *walker) leaf(path *tree.Path, id store.ID, entries []tree.Entry) error {
	faults := w.faults
	for i := range entries {
		if err := w.entry(path.Child(entries[i].Name), &entries[i]); err != nil {
			return err
		}
	}
	if w.faults > faults || id == (store.ID{}) {
		return nil
	}
	return w.sound.Set(leafKey(id), entries[0].Name+"/"+entries[len(entries)-1].Name)
}
