package module

import (
	"fmt"
	"slices"
)

// A Registry holds the modules that a program adds to Holdfast's own. They start
// after those, in the order added. The zero value is empty.
type Registry struct{ modules []Module }

// Add adds modules, and refuses a name that is taken.
func (r *Registry) Add(modules ...Module) error {
	for _, added := range modules {
		if slices.ContainsFunc(r.modules, func(m Module) bool { return m.Name() == added.Name() }) {
			return fmt.Errorf("module %q is added twice", added.Name())
		}
		r.modules = append(r.modules, added)
	}
	return nil
}

// Modules returns the modules. A nil Registry has none.
func (r *Registry) Modules() []Module {
	if r == nil {
		return nil
	}
	return slices.Clone(r.modules)
}
