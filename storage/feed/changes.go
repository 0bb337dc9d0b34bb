package feed

import (
	"errors"
	"strings"
)

// Changes are what may have changed in a directory, besides its own attributes. Nil means that anything may have.
type Changes struct {
	// Names are the entries to look at, each with what may have changed below it.
	Names map[string]*Changes
	// Inodes, unless it is nil, has files to look at under whatever names the snapshot has them here.
	Inodes map[uint64]struct{}
}

// Below returns what may have changed in a subdirectory.
func (c *Changes) Below(name string) *Changes {
	if c == nil {
		return nil
	}
	return c.Names[name]
}

// Add adds a path from the directory: with all below it, or only its own attributes. The empty path adds nothing.
func (c *Changes) Add(path string, whole bool) {
	for c != nil && path != "" {
		var name string
		if name, path, _ = strings.Cut(path, "/"); path == "" && whole {
			c.set(name, nil)
		}
		c = c.enter(name)
	}
}

func (c *Changes) set(name string, below *Changes) {
	if c.Names == nil {
		c.Names = map[string]*Changes{}
	}
	c.Names[name] = below
}

// enter returns nil if all below the name is looked at anyway.
func (c *Changes) enter(name string) *Changes {
	if _, known := c.Names[name]; !known {
		c.set(name, &Changes{})
	}
	return c.Names[name]
}

// placed has the changes of each directory that has been asked for.
type placed map[*Directory]*Changes

// of returns nil for a directory that needs no changes of its own, since a name at or above it is marked.
func (p placed) of(dir *Directory) *Changes {
	found, known := p[dir]
	if !known && !dir.gone {
		if above := p.of(dir.parent); above != nil {
			found = above.enter(dir.name)
		}
		p[dir] = found
	}
	return found
}

var errScattered = errors.New("a file has changed whose hard links may be in any of hundreds of directories")

// changes returns all since the snapshot that the round began with. It needs the hub's lock.
func (r *root) changes() (*Changes, error) {
	top, inodes := &Changes{}, map[uint64]struct{}{}
	places := placed{r.top: top}
	for _, set := range []*dirty{&r.taken, &r.pending} {
		for m := range set.marks {
			if in := places.of(m.dir); in != nil && m.name != "" {
				in.set(m.name, nil)
			}
		}
		for _, path := range set.paths {
			top.Add(path, true)
		}
		for number := range set.suspects {
			found, _ := r.knownRun(number)
			if found == nil {
				continue
			}
			if inodes[number] = struct{}{}; found.scattered {
				return nil, errScattered
			}
			for _, home := range found.homes {
				if in := places.of(home); in != nil {
					in.Inodes = inodes
				}
			}
		}
	}
	return top, r.lost
}

// distrust marks what may be written without an event. That stays pending, so the next backup looks at it too.
func (r *root) distrust(open *writers) {
	for file := range open.files {
		if file.Device != r.device && file.Device != r.superblock && file.Device != 0 {
			continue
		}
		if found, _ := r.knownRun(file.Inode); found != nil {
			r.suspect(file.Inode)
		}
	}
	r.distrustOverlays(open.uppers)
}
