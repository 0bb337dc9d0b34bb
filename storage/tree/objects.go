package tree

import "github.com/holdfast/holdfast/storage/store"

// EachObject visits the objects that an entry needs. Where visit returns false for Metadata, what that refers to is
// passed over.
func EachObject(objects Getter, entry *Entry, visit func(store.Class, store.ID) bool) error {
	switch id := entry.Content.ID; {
	case id == store.ID{}:
		return nil
	case entry.IsDir():
		return eachListed(objects, id, visit)
	case entry.Content.Extents:
		return eachInExtents(objects, Extent{Length: entry.Size, ID: id}, visit)
	default:
		visit(store.Content, id)
		return nil
	}
}

func eachListed(objects Getter, id store.ID, visit func(store.Class, store.ID) bool) error {
	if !visit(store.Metadata, id) {
		return nil
	}
	data, err := objects.Get(id)
	if err != nil {
		return err
	}
	node, err := decodeListing(data)
	for i := 0; err == nil && i < len(node.parts); i++ {
		err = eachListed(objects, node.parts[i].ID, visit)
	}
	for i := 0; err == nil && i < len(node.entries); i++ {
		err = EachObject(objects, &node.entries[i], visit)
	}
	return err
}

func eachInExtents(objects Getter, list Extent, visit func(store.Class, store.ID) bool) error {
	if !visit(store.Metadata, list.ID) {
		return nil
	}
	data, err := objects.Get(list.ID)
	if err != nil {
		return err
	}
	level, extents, err := decodeExtents(data, list.Length)
	for i := 0; err == nil && i < len(extents); i++ {
		if level > 0 {
			err = eachInExtents(objects, extents[i], visit)
		} else if !extents[i].IsHole() {
			visit(store.Content, extents[i].ID)
		}
	}
	return err
}
