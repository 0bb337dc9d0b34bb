package tree

import (
	"fmt"

	"github.com/holdfast/holdfast/storage/store"
)

// Leaves returns the leaves of a directory's listing, in order. It loads only the nodes above them, so a listing can be
// built again from those that have not changed. A million entries make about 5,000 leaves.
func Leaves(objects Getter, directory *Entry) ([]Part, error) {
	if directory.Content.ID == (store.ID{}) {
		return nil, nil
	}
	return appendLeaves(nil, objects, Part{ID: directory.Content.ID, Totals: directory.Totals}, levelUnknown)
}

func appendLeaves(leaves []Part, objects Getter, part Part, level int) ([]Part, error) {
	if level == 0 {
		return append(leaves, part), nil
	}
	data, err := objects.Get(part.ID)
	if err != nil {
		return nil, err
	}
	node, err := decodeListing(data)
	switch {
	case err != nil:
		return nil, err
	case level != levelUnknown && node.level != level:
		return nil, fmt.Errorf("the snapshot is %w: the parts of a listing are out of order", store.ErrDamaged)
	case node.level == 0:
		part.Last = node.entries[len(node.entries)-1].Name
		return append(leaves, part), nil
	}
	for i := 0; err == nil && i < len(node.parts); i++ {
		leaves, err = appendLeaves(leaves, objects, node.parts[i], node.level-1)
	}
	return leaves, err
}
