package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/owner"
	"github.com/holdfast/holdfast/storage/search"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

func parseQuery(in *api.FindFilters, now time.Time) (query search.Query, failures error) {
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
	if in.Path != "" && in.Snapshot == "" {
		failures = errors.Join(failures, errors.New("to search one directory, name its snapshot"))
	}
	var err error
	query.Pattern, err = search.Compile(in.Pattern, search.Syntax(in.Syntax), search.Case(in.Case))
	return query, invalid(errors.Join(failures, err))
}

// searchScope is the datasets of the store or a vault that a caller may view: the one named, or all from a name on.
type searchScope struct {
	vault, only, first string
	// all takes every snapshot of each, and not only its newest.
	all bool
}

// loadSnapshots leaves out those that have been forgotten meanwhile. Beside an error it returns those that could be read.
func loadSnapshots(from *store.Store, dataset string, numbers []uint64) (snapshots []*snapshot.Snapshot, failures error) {
	for _, number := range numbers {
		if loaded, err := snapshot.Load(from, dataset, number); err == nil {
			snapshots = append(snapshots, loaded)
		} else if !errors.Is(err, snapshot.ErrNotFound) {
			failures = errors.Join(failures, err)
		}
	}
	return snapshots, failures
}

// eachSearched gives the snapshots of each dataset, oldest first. It goes on with the others past one that is damaged.
func (s *Server) eachSearched(ctx context.Context, scope searchScope, use func(*store.Reader, []*snapshot.Snapshot) error) error {
	if err := s.allow(ctx, access.View, scope.only); err != nil && scope.only != "" {
		return err
	}
	opened, datasets, _, failures := s.listedDatasets(scope.vault, scope.only)
	if opened != nil && !s.may(ctx, access.View, "") {
		failures = nil // they may be about other profiles
	}
	var searched [][]*snapshot.Snapshot
	for _, dataset := range datasets {
		if len(dataset.Numbers) == 0 || dataset.Name < scope.first || !s.may(ctx, access.View, dataset.Name) {
			continue
		}
		if !scope.all {
			dataset.Numbers = dataset.Numbers[len(dataset.Numbers)-1:]
		}
		snapshots, err := loadSnapshots(opened, dataset.Name, dataset.Numbers)
		if failures = errors.Join(failures, err); len(snapshots) > 0 {
			searched = append(searched, snapshots)
		}
	}
	if len(searched) == 0 {
		return failures
	}
	objects, err := opened.NewReader(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	for _, snapshots := range searched {
		if err := use(objects, snapshots); errors.Is(err, store.ErrDamaged) {
			failures = errors.Join(failures, fmt.Errorf("dataset %q: %w", snapshots[0].Dataset, err))
		} else if err != nil {
			return err
		}
	}
	return failures
}

func describeFound(in *snapshot.Snapshot, path string, entry *tree.Entry, deleted bool) api.Found {
	return api.Found{Dataset: in.Dataset, Snapshot: in.Name(), Entry: describeEntry(path, entry), Deleted: deleted}
}

// match is a place in the results of a search. The zero match is before the first.
type match struct{ dataset, path string }

// eachFound visits the results that come after one.
func (s *Server) eachFound(ctx context.Context, in *api.FindFilters, after match, visit func(api.Found) error) error {
	query, err := parseQuery(in, s.Workspace.Now())
	if err != nil {
		return err
	}
	enough := false
	tell := func(from *snapshot.Snapshot, path string, entry *tree.Entry) error {
		err := visit(describeFound(from, path, entry, in.Deleted))
		enough = errors.Is(err, search.ErrEnough)
		return err
	}
	if in.Snapshot != "" {
		return s.withEntry(ctx, access.View, &EntryQuery{VaultQuery{in.Vault}, in.Snapshot, in.Path}, func(from workspace.Reading, below string, _ *tree.Entry) error {
			query.Below, query.Past = below, after.path
			return search.Find(ctx, from.Reader, from.Snapshot, query, tell)
		})
	}
	scope := searchScope{vault: in.Vault, only: in.Dataset, first: after.dataset, all: in.Deleted}
	return s.eachSearched(ctx, scope, func(objects *store.Reader, snapshots []*snapshot.Snapshot) error {
		if enough {
			return nil
		}
		if query.Past = ""; snapshots[0].Dataset == after.dataset {
			query.Past = after.path
		}
		if in.Deleted {
			return search.FindDeleted(ctx, objects, snapshots, query, s.Workspace.Scratch(), tell)
		}
		return search.Find(ctx, objects, snapshots[0], query, tell)
	})
}

func (s *Server) find(ctx context.Context, in *api.FindQuery, out lines[api.Found]) error {
	count := 0
	return s.eachFound(ctx, &in.FindFilters, match{}, func(found api.Found) error {
		err := out.send(found)
		if count++; err == nil && count == in.Limit {
			return search.ErrEnough
		}
		return err
	})
}

type matchesQuery struct {
	api.FindFilters
	Paging
}

func (s *Server) listMatches(ctx context.Context, in *matchesQuery) (out api.Results[api.Found], err error) {
	out.Items = []api.Found{}
	position, err := in.position()
	if err != nil {
		return out, err
	}
	var after match
	after.dataset, after.path, _ = strings.Cut(position, "\x00")
	err = s.eachFound(ctx, &in.FindFilters, after, func(found api.Found) error {
		if len(out.Items) == in.Limit {
			last := out.Items[in.Limit-1]
			out.Next = pageAt(last.Dataset + "\x00" + last.Raw())
			return search.ErrEnough
		}
		out.Items = append(out.Items, found)
		return nil
	})
	out.Damage, err = apartFromDamage(err)
	return out, err
}
