package search

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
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

// UsageQuery asks for the Top largest shares of a directory, whose path is At.
type UsageQuery struct {
	At        string
	Directory *tree.Entry
	By        Grouping
	Top       int
	Now       time.Time
	Workers   int
}

// Usage returns the shares, the largest first, but ages in their order. Beside damage it returns the shares of what could
// be read.
func Usage(ctx context.Context, objects tree.Getter, known *Tallies, query UsageQuery) ([]Share, error) {
	if query.By == ByDirectory {
		return largestDirectories(ctx, objects, query.At, query.Directory, query.Top)
	}
	counted, err := count(ctx, objects, known, query)
	if counted == nil {
		return nil, err
	}
	var shares []Share
	switch query.By {
	case ByOwner:
		for uid, totals := range counted.owners {
			shares = append(shares, Share{strconv.FormatUint(uint64(uid), 10), *totals})
		}
	case ByExtension:
		for extension, totals := range counted.extensions {
			shares = append(shares, Share{extension, *totals})
		}
	case ByAge:
		for i, totals := range counted.ages {
			if totals.Files > 0 {
				shares = append(shares, Share{ages[i].name, totals})
			}
		}
	default:
		return nil, fmt.Errorf("%q is not a grouping", query.By)
	}
	shares = largest(shares, query.Top)
	if query.By == ByOwner {
		nameOwners(shares)
	}
	if query.By == ByAge {
		rank := func(s Share) int { return slices.IndexFunc(ages[:], func(a age) bool { return a.name == s.Key }) }
		slices.SortFunc(shares, func(a, b Share) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return shares, err
}

// nameOwners comes last, since a name may have to be asked of a directory server.
func nameOwners(shares []Share) {
	names := owner.NewNames()
	for i := range shares {
		if uid, _ := strconv.ParseUint(shares[i].Key, 10, 32); uid == otherOwner {
			shares[i].Key = Other
		} else {
			shares[i].Key = names.User(uint32(uid))
		}
	}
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
