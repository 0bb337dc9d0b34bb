package search

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/storage/owner"
	"github.com/holdfast/holdfast/storage/tree"
)

// Grouping is what usage is added up by.
type Grouping string

// The groupings.
const (
	ByDirectory Grouping = "directory"
	ByOwner     Grouping = "owner"
	ByExtension Grouping = "extension"
	ByAge       Grouping = "age"
)

// Share is the part of a directory's usage that falls to one subdirectory, owner, extension or age. A file counts once
// for each of its names.
type Share struct {
	Key string
	tree.Totals
}

const (
	// groupsMax owners or extensions are told apart. Any beyond those count as Other.
	groupsMax = 100_000
	// Other is the key of the groups beyond groupsMax.
	Other = "(other)"
)

// Usage returns the largest shares of a directory, the largest first, but ages in their order. Beside damage
// it returns the shares of what could be read.
func Usage(ctx context.Context, objects tree.Getter, at string, directory *tree.Entry, by Grouping, now time.Time, top int) ([]Share, error) {
	if by == ByDirectory {
		return largestDirectories(ctx, objects, at, directory, top)
	}
	keyOf, names := func(e *tree.Entry) string { return Extension(e.Name) }, owner.NewNames()
	switch by {
	case ByOwner:
		keyOf = func(e *tree.Entry) string { return names.User(e.UID) }
	case ByAge:
		keyOf = func(e *tree.Entry) string { return ageOf(e.Mtime, now) }
	case ByExtension:
	default:
		return nil, fmt.Errorf("%q is not a grouping", by)
	}
	groups := map[string]*Share{}
	f := &finder{ctx: ctx, objects: objects}
	f.consider = func(_ *tree.Path, entry *tree.Entry) error {
		if entry.IsDir() {
			return nil
		}
		key := keyOf(entry)
		if groups[key] == nil && len(groups) >= groupsMax {
			key = Other
		}
		if groups[key] == nil {
			key = strings.Clone(key) // or else it would keep its whole listing in memory
			groups[key] = &Share{Key: key}
		}
		share := groups[key]
		share.Files, share.Bytes, share.Allocated = share.Files+1, share.Bytes+entry.Size, share.Allocated+entry.Allocated
		return nil
	}
	err := f.consider(nil, directory)
	if directory.IsDir() {
		err = f.below(tree.NewPath(at), directory, nil)
	}
	if err != nil {
		return nil, err
	}
	var shares []Share
	for share := range maps.Values(groups) {
		shares = append(shares, *share)
	}
	if shares = largest(shares, top); by == ByAge {
		rank := func(s Share) int { return slices.IndexFunc(ages, func(a age) bool { return a.name == s.Key }) }
		slices.SortFunc(shares, func(a, b Share) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return shares, f.or(nil)
}

// largestDirectories takes their totals from the listing, and does not open the parts of that which hold only files.
func largestDirectories(ctx context.Context, objects tree.Getter, at string, directory *tree.Entry, top int) (shares []Share, err error) {
	if directory.Totals.Directories == 0 {
		return nil, nil
	}
	var damaged damage
	hasDirectories := func(part tree.Part) bool { return part.Totals.Directories > 0 }
	err = tree.EachWanted(objects, directory.Content.ID, hasDirectories, func(entry *tree.Entry) error {
		if entry.IsDir() {
			shares = append(shares, Share{strings.Clone(entry.Name), TotalsOf(entry)})
		}
		if len(shares) > 2*top {
			shares = largest(shares, top)
		}
		return context.Cause(ctx)
	}, func(err error) error { return damaged.pass(at, err) })
	return largest(shares, top), damaged.or(err)
}

// TotalsOf returns the usage of an entry with all below it.
func TotalsOf(entry *tree.Entry) tree.Totals {
	totals := entry.Weight()
	totals.Directories = entry.Totals.Directories
	return totals
}

func largest(shares []Share, top int) []Share {
	slices.SortFunc(shares, func(a, b Share) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Key, b.Key)) })
	return shares[:min(len(shares), top)]
}

// Extension returns what follows a name's last dot, in lower case. A name such as ".profile" has none.
func Extension(name string) string {
	return strings.ToLower(strings.TrimPrefix(path.Ext(strings.TrimLeft(name, ".")), "."))
}

type age struct {
	name    string
	daysMax int64
}

var ages = []age{
	{"under 1 day", 1}, {"1 to 7 days", 7}, {"7 to 30 days", 30}, {"30 to 90 days", 90},
	{"90 days to 1 year", 365}, {"1 to 3 years", 3 * 365}, {"over 3 years", 0},
}

func ageOf(modified tree.Time, now time.Time) string {
	for _, each := range ages[:len(ages)-1] {
		if modified.Seconds > now.Unix()-each.daysMax*24*60*60 {
			return each.name
		}
	}
	return ages[len(ages)-1].name
}
