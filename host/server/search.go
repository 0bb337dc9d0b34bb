package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/owner"
	"github.com/holdfast/holdfast/storage/search"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

func parseQuery(in *api.FindQuery, now time.Time) (query search.Query, failures error) {
	check := func(name string, err error) {
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	size := func(name, text string) *uint64 {
		bytes, err := config.ParseSize(text)
		if text == "" {
			return nil
		}
		check(name, err)
		return new(uint64(bytes))
	}
	ago := func(name, text string) time.Time {
		age, err := config.ParseDuration(text)
		if text == "" {
			return time.Time{}
		}
		check(name, err)
		return now.Add(-age)
	}
	query = search.Query{
		LargerThan: size("larger", in.Larger), SmallerThan: size("smaller", in.Smaller), Before: ago("older", in.Older), After: ago("newer", in.Newer),
	}
	for each := tree.File; each <= tree.BlockDevice; each++ {
		if slices.Contains(in.Types, each.String()) {
			query.Types = append(query.Types, each)
		}
	}
	if in.Owner != "" {
		uid, err := owner.UserID(in.Owner)
		query.UID, failures = &uid, errors.Join(failures, err)
	}
	if in.Snapshot != "" && (in.Deleted || in.Dataset != "") {
		failures = errors.Join(failures, errors.New("one snapshot cannot be searched together with a dataset, or for what was deleted"))
	}
	var err error
	query.Pattern, err = search.Compile(in.Pattern, search.Syntax(in.Syntax), search.Case(in.Case))
	return query, invalid(errors.Join(failures, err))
}

// searched returns, for each dataset that the caller may view, its newest snapshot or else all, oldest first. Beside an
// error it returns what could be read.
func (s *Server) searched(ctx context.Context, only string, all bool) (opened *store.Store, found [][]*snapshot.Snapshot, failures error) {
	if err := s.allow(ctx, access.View, only); err != nil && only != "" {
		return nil, nil, err
	}
	opened, datasets, failures := s.storedDatasets(only)
	if opened != nil && !s.may(ctx, access.View, "") {
		failures = nil // they may be about other profiles
	}
	for _, dataset := range datasets {
		if len(dataset.Numbers) == 0 || !s.may(ctx, access.View, dataset.Name) {
			continue
		}
		if !all {
			dataset.Numbers = dataset.Numbers[len(dataset.Numbers)-1:]
		}
		var snapshots []*snapshot.Snapshot
		for _, number := range dataset.Numbers {
			if loaded, err := snapshot.Load(opened, dataset.Name, number); err == nil {
				snapshots = append(snapshots, loaded)
			} else if !errors.Is(err, snapshot.ErrNotFound) {
				failures = errors.Join(failures, err)
			}
		}
		if len(snapshots) > 0 {
			found = append(found, snapshots)
		}
	}
	return opened, found, failures
}

// find goes on with the other datasets past one that is damaged.
func (s *Server) find(ctx context.Context, in *api.FindQuery, out lines[api.Found]) error {
	query, err := parseQuery(in, s.Workspace.Now())
	if err != nil {
		return err
	}
	errEnough, count := errors.New("enough"), 0
	visit := func(from *snapshot.Snapshot, path string, entry *tree.Entry) error {
		err := out.send(api.Found{Dataset: from.Dataset, Snapshot: from.Name(), Entry: describeEntry(path, entry), Deleted: in.Deleted})
		if count++; err == nil && count == in.Limit {
			return errEnough
		}
		return err
	}
	if in.Snapshot != "" {
		err = s.withEntry(ctx, access.View, &EntryQuery{Snapshot: in.Snapshot}, func(from workspace.Reading, _ string, _ *tree.Entry) error {
			return search.Find(ctx, from.Reader, from.Snapshot, query, visit)
		})
	} else {
		err = s.eachSearched(ctx, in.Dataset, in.Deleted, func(objects *store.Reader, snapshots []*snapshot.Snapshot) error {
			if in.Deleted {
				return search.FindDeleted(ctx, objects, snapshots, query, s.Workspace.Scratch(), visit)
			}
			return search.Find(ctx, objects, snapshots[0], query, visit)
		})
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (s *Server) eachSearched(ctx context.Context, only string, all bool, use func(*store.Reader, []*snapshot.Snapshot) error) error {
	opened, datasets, failures := s.searched(ctx, only, all)
	if len(datasets) == 0 {
		return failures
	}
	objects, err := opened.NewReader(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	for _, snapshots := range datasets {
		if err := use(objects, snapshots); errors.Is(err, store.ErrDamaged) {
			failures = errors.Join(failures, fmt.Errorf("dataset %q: %w", snapshots[0].Dataset, err))
		} else if err != nil {
			return err
		}
	}
	return failures
}

type historyQuery struct {
	Dataset string `path:"dataset"`
	Path    string `query:"path" required:"true" doc:"Relative to the dataset, or absolute."`
}

func (s *Server) history(ctx context.Context, in *historyQuery, out lines[api.Version]) error {
	versions := 0
	err := s.eachSearched(ctx, in.Dataset, true, func(objects *store.Reader, snapshots []*snapshot.Snapshot) error {
		return search.History(ctx, objects, snapshots, in.Path, s.Workspace.Scratch(), func(v search.Version) error {
			versions++
			found := api.Found{Dataset: in.Dataset, Snapshot: v.Snapshot.Name(), Entry: describeEntry(cmp.Or(v.Path, "."), v.Entry), Deleted: v.Change == changelist.Removed}
			return out.send(api.Version{Found: found, Change: string(v.Change), Time: v.Snapshot.Time})
		})
	})
	if err == nil && versions == 0 {
		return fmt.Errorf("%q was %w in any snapshot of %q; \"holdfast find\" looks for a name", in.Path, snapshot.ErrNotFound, in.Dataset)
	}
	return err
}

type usageQuery struct {
	EntryQuery
	By  string `query:"by" enum:"directory,owner,extension,age" default:"directory"`
	Top int    `query:"top" minimum:"1" maximum:"100000" default:"1000" doc:"How many of the largest shares to give."`
}

func (s *Server) usage(ctx context.Context, in *usageQuery, out lines[api.Usage]) error {
	return s.withEntry(ctx, access.View, &in.EntryQuery, func(from workspace.Reading, path string, top *tree.Entry) error {
		describe := func(path string, totals tree.Totals) api.Usage {
			return api.Usage{
				Dataset: from.Dataset, Snapshot: from.Name(), Path: api.NewPath(cmp.Or(path, ".")),
				Size: totals.Bytes, Allocated: totals.Allocated, Files: totals.Files, Directories: totals.Directories,
			}
		}
		shares, err := search.Usage(ctx, from.Reader, path, top, search.Grouping(in.By), s.Workspace.Now(), in.Top)
		if err != nil && !errors.Is(err, store.ErrDamaged) {
			return err
		}
		for _, share := range shares {
			line := describe(path, share.Totals)
			switch search.Grouping(in.By) {
			case search.ByDirectory:
				line.Path = api.NewPath(tree.Join(path, share.Key))
			case search.ByOwner:
				line.Owner = &share.Key
			case search.ByExtension:
				line.Extension = &share.Key
			case search.ByAge:
				line.Age = share.Key
			}
			if err := out.send(line); err != nil {
				return err
			}
		}
		total := describe(path, search.TotalsOf(top))
		total.Total = true
		return cmp.Or(out.send(total), err)
	})
}
