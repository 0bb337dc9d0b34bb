package tree

import "github.com/holdfast/holdfast/storage/store"

// ReadNode returns one node of a listing, which has either parts or entries. It is for a walk that can tell from a
// part's id or totals that it need not look inside.
func ReadNode(objects Getter, id store.ID) ([]Part, []Entry, error) {
	if id == (store.ID{}) {
		return nil, nil, nil
	}
	data, err := objects.Get(id)
	if err != nil {
		return nil, nil, err
	}
	node, err := decodeListing(data)
	if err != nil {
		return nil, nil, err
	}
	return node.parts, node.entries, nil
}

// EachWanted visits, in order, the entries of those parts of a listing that want accepts. It gives unreadable the error
// of a part that cannot be read, and goes on with the next if that returns nil.
func EachWanted(objects Getter, listing store.ID, want func(Part) bool, visit func(*Entry) error, unreadable func(error) error) error {
	parts, entries, err := ReadNode(objects, listing)
	if err != nil {
		return unreadable(err)
	}
	for i := 0; err == nil && i < len(parts); i++ {
		if want(parts[i]) {
			err = EachWanted(objects, parts[i].ID, want, visit, unreadable)
		}
	}
	for i := 0; err == nil && i < len(entries); i++ {
		err = visit(&entries[i])
	}
	return err
}
