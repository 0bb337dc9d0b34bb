package scan

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/volume"
)

// An Omission leaves out Path or, with Names, some of what it holds. One outside the dataset has no effect.
type Omission struct {
	// Path is absolute and literal.
	Path string
	// Names is a gitignore pattern relative to the directory Path: "/*" is all that it holds.
	Names string
}

// root is one of the dataset's directories.
type root struct {
	// resolved is path with its links followed, and name its name in the tree: none if it is the only one.
	path, resolved, name string
	place                *place
}

type roots []*root

func rootsOf(paths []string) roots {
	all := make(roots, len(paths))
	for i, path := range paths {
		if all[i] = (&root{path: path, resolved: volume.Resolve(path), place: &place{}}); len(paths) > 1 {
			all[i].name = snapshot.RootName(path)
		}
	}
	return all
}

// find returns the root that a path lies in, or nil, and the rest of the path. An application may know its files by
// another path than the dataset does, so links are followed: one in the last element only if asked, or if it is a root.
func (all roots) find(path string, follow bool) (*root, string) {
	path = filepath.Clean(path)
	if follow || slices.ContainsFunc(all, func(r *root) bool { return r.path == path }) {
		path = volume.Resolve(path)
	} else {
		path = volume.ResolveAbove(path)
	}
	for _, r := range all {
		if rest, inside := volume.Below(r.resolved, path); inside {
			return r, rest
		}
	}
	return nil, ""
}

// A place is a path that is treated specially, or leads to one. They form a tree, so that all others cost nothing.
type place struct {
	children map[string]*place
	// relative leads here from the root.
	relative string

	required, omitted bool
	names             []*exclude.Rules

	// One of these is set at the top of a volume that does not show in the image around it.
	image   *Image
	drafted *tree.Entry
	live    bool

	clones bool
}

func (p *place) child(name string) *place {
	if p == nil {
		return nil
	}
	return p.children[name]
}

func (p *place) isElsewhere() bool { return p != nil && (p.image != nil || p.drafted != nil || p.live) }

// at returns the place at a path from the root, which it adds if need be.
func (r *root) at(relative string) *place {
	p := r.place
	for name := range strings.FieldsFuncSeq(relative, isSlash) {
		if p.children[name] == nil {
			if p.children == nil {
				p.children = map[string]*place{}
			}
			p.children[name] = &place{relative: tree.Join(p.relative, name)}
		}
		p = p.children[name]
	}
	return p
}

func isSlash(r rune) bool { return r == '/' }

// layOut marks the places of the omissions, the required paths and the images.
func (s *scanner) layOut() error {
	s.roots = rootsOf(s.Paths)
	for _, omission := range s.Omit {
		r, relative := s.roots.find(omission.Path, omission.Names != "")
		switch {
		case r == nil:
		case omission.Names != "":
			rules, err := exclude.Compile([]string{omission.Names})
			if err != nil {
				return fmt.Errorf("leave files out of %s: %w", omission.Path, err)
			}
			r.at(relative).names = append(r.at(relative).names, rules)
		case relative == "":
			return fmt.Errorf("%s cannot be left out: it is one of the dataset's directories", omission.Path)
		default:
			r.at(relative).omitted = true
		}
	}
	s.roots.require(s.Required)
	for _, own := range s.Skip {
		// Where one is a volume of its own, an image has another directory in its place.
		if r, relative := s.roots.find(own, true); r != nil && relative != "" && len(s.Images) > 0 {
			r.at(relative).omitted = true
		}
	}
	for i, image := range s.Images {
		p := s.roots[image.Root].at(image.Path)
		if p.live = image.Open == nil; !p.live {
			p.image = &s.Images[i]
		}
	}
	return nil
}

func (all roots) require(paths []string) {
	for _, path := range paths {
		if r, relative := all.find(path, true); r != nil {
			r.at(relative).required = true
		}
	}
}

// Selection is equal for two scans if they put the same of the same files in a snapshot. It has the places that the
// omissions and required paths lead to now, since a link on the way may have been turned elsewhere.
func (s Source) Selection() string {
	s.ReadLimit, s.Live, s.Exact = 0, nil, false
	all, selection := rootsOf(s.Paths), fmt.Sprintf("%#v", s)
	for _, omission := range s.Omit {
		if r, relative := all.find(omission.Path, omission.Names != ""); r != nil {
			selection += fmt.Sprintf(" %q %q", joinPaths(r.name, relative), omission.Names)
		}
	}
	return selection + fmt.Sprintf(" %q", all.inTree(s.Required))
}

// inTree returns where the tree has those of some paths that lie in the dataset.
func (all roots) inTree(paths []string) (found []string) {
	for _, path := range paths {
		if r, relative := all.find(path, true); r != nil {
			found = append(found, joinPaths(r.name, relative))
		}
	}
	return found
}

// enter makes a directory the one at a place, which may be nil.
func (d *directory) enter(p *place) {
	if d.place = p; p == nil {
		return
	}
	if d.clones, d.required = d.clones || p.clones, d.required || p.required; len(p.names) > 0 {
		d.omissions = append(slices.Clip(d.omissions), p)
	}
}

func (d *directory) omits(name string, isDir bool) bool {
	if p := d.place.child(name); p != nil && p.omitted {
		return true
	}
	if len(d.omissions) == 0 {
		return false
	}
	relative := d.relative(name)
	return slices.ContainsFunc(d.omissions, func(p *place) bool {
		rest := strings.TrimPrefix(relative[len(p.relative):], "/")
		return slices.ContainsFunc(p.names, func(rules *exclude.Rules) bool { return rules.Match(rest, isDir) })
	})
}

// previousAt returns what the previous snapshot has at a path from a root. If that is damaged, everything is read.
func (s *scanner) previousAt(r *root, relative string) *tree.Entry {
	if s.Previous == nil {
		return nil
	}
	entry, _ := s.Previous.Root(s.objects, r.path)
	entry, _ = s.find(entry, relative)
	return entry
}

// find returns the entry at a path below another, or nil.
func (s *scanner) find(entry *tree.Entry, path string) (_ *tree.Entry, err error) {
	for name := range strings.FieldsFuncSeq(path, isSlash) {
		if entry, err = tree.Find(s.objects, entry, name); err != nil {
			return nil, err
		}
	}
	return entry, nil
}

// Covers says whether a backup reads what is at a path, once links are followed: it is inside the dataset, not excluded,
// not in one of the directories to skip, and not on a volume that is left out. Omissions are not looked at.
func Covers(source Source, skip []string, path string) bool {
	all := rootsOf(source.Paths)
	all.require(source.Required)
	r, relative := all.find(path, true)
	excludes, err := exclude.Compile(source.Excludes)
	var top unix.Statx_t
	if r == nil || err != nil || unix.Statx(unix.AT_FDCWD, r.resolved, 0, unix.STATX_INO, &top) != nil {
		return false
	}
	own, reached := dirfd.Identities(skip), ""
	for name := range strings.FieldsFuncSeq(relative, isSlash) {
		if r.at(reached).required {
			excludes = nil
		}
		reached = tree.Join(reached, name)
		var status unix.Statx_t
		exists := unix.Statx(unix.AT_FDCWD, filepath.Join(r.resolved, reached), unix.AT_NO_AUTOMOUNT, unix.STATX_TYPE|unix.STATX_INO, &status) == nil
		isDir, identity := status.Mode&unix.S_IFMT == unix.S_IFDIR, dirfd.IdentityOf(&status)
		crosses := isDir && (identity.Device != dirfd.IdentityOf(&top).Device || status.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0)
		if excludes.Match(reached, isDir) || volume.HoldsViews(name, isDir) || exists && slices.Contains(own, identity) || source.OneFileSystem && crosses {
			return false
		}
	}
	return true
}
