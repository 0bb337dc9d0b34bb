package tree

import "slices"

// Path is a path within a dataset, as a chain of names. A walk that kept a string for each level would need memory in
// the square of the depth. The nil Path is the top.
type Path struct {
	parent *Path
	name   string
}

// NewPath returns the Path that prints as the text.
func NewPath(text string) *Path {
	if text == "" {
		return nil
	}
	return &Path{name: text}
}

// Child returns the path of an entry in this directory.
func (p *Path) Child(name string) *Path { return &Path{parent: p, name: name} }

func (p *Path) String() string {
	size := -1
	for step := p; step != nil; step = step.parent {
		size += len(step.name) + 1
	}
	text := slices.Repeat([]byte{'/'}, max(size, 0))
	for step := p; step != nil; step = step.parent {
		size -= len(step.name)
		copy(text[size:], step.name)
		size--
	}
	return string(text)
}

// Walk visits everything below a directory, each directory before its entries, and stops at the first error.
func Walk(objects Getter, path *Path, directory *Entry, visit func(*Path, *Entry) error) error {
	for entry, err := range Entries(objects, directory) {
		if err != nil {
			return err
		}
		child := path.Child(entry.Name)
		if err := visit(child, entry); err != nil {
			return err
		}
		if entry.IsDir() {
			if err := Walk(objects, child, entry, visit); err != nil {
				return err
			}
		}
	}
	return nil
}
