package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/tree"
)

// ChangesQuery names two snapshots.
type ChangesQuery struct {
	VaultQuery
	Snapshot string `path:"snapshot"`
	Since    string `query:"since" required:"true" doc:"The snapshot to compare with."`
}

func (s *Server) withBoth(ctx context.Context, in *ChangesQuery, use func(before *snapshot.Snapshot, after workspace.Reading) error) error {
	if err := cmp.Or(s.allowSnapshot(ctx, access.View, in.Since), s.allowSnapshot(ctx, access.View, in.Snapshot)); err != nil {
		return err
	}
	at, err := s.placeOf(in.Vault, in.Snapshot)
	if err != nil {
		return err
	}
	before, err := s.resolveIn(at, in.Since)
	if err != nil {
		return err
	}
	after, err := s.Workspace.Read(ctx, at, in.Snapshot)
	if err != nil {
		return err
	}
	defer after.Close()
	return use(before, after)
}

func (s *Server) changes(ctx context.Context, in *ChangesQuery, out lines[api.Change]) error {
	return s.withBoth(ctx, in, func(before *snapshot.Snapshot, after workspace.Reading) error {
		return changelist.Each(ctx, after.Reader, &before.Top, &after.Top, s.Workspace.Scratch(), func(change changelist.Change) error {
			return out.send(describeLine(change))
		})
	})
}

func describeLine(change changelist.Change) api.Change {
	return api.Change{
		Change: string(change.Kind), Path: api.NewPath(change.Path), From: change.From, FromBase64: api.Exact(change.From),
		Type: cmp.Or(change.After, change.Before).Type.String(), Modified: change.AlsoModified,
	}
}

type comparisonQuery struct {
	ChangesQuery
	Path   string `query:"path" doc:"Compares only this directory."`
	Change string `query:"change" enum:"added,removed,modified,renamed" doc:"Lists only these."`
	Paging
}

func (s *Server) compare(ctx context.Context, in *comparisonQuery) (out api.Comparison, err error) {
	query := changelist.PageQuery{Only: changelist.Kind(in.Change), Limit: in.Limit}
	position, err := in.position()
	if err != nil {
		return out, err
	}
	// No path ends in a slash.
	query.From.Path, query.From.PastRemoval = strings.CutSuffix(position, "/")
	err = s.withBoth(ctx, &in.ChangesQuery, func(before *snapshot.Snapshot, after workspace.Reading) error {
		if query.At, query.Before, query.After, err = directoryInBoth(after.Reader, before, after.Snapshot, in.Path); err != nil {
			return err
		}
		page, err := changelist.ReadPage(ctx, after.Reader, query, s.Workspace.Scratch())
		out = api.Comparison{Before: describeLoaded(before), After: describeLoaded(after.Snapshot), RenamesUnknown: page.RenamesUnknown}
		out.Items = make([]api.ChangedItem, len(page.Changes))
		for i, change := range page.Changes {
			out.Items[i].Change = describeLine(change)
			if change.Before != nil {
				out.Items[i].Before = new(describeItem(cmp.Or(change.From, change.Path), change.Before))
			}
			if change.After != nil {
				out.Items[i].After = new(describeItem(change.Path, change.After))
			}
		}
		if next := page.Next; next != nil && next.PastRemoval {
			out.Next = pageAt(next.Path + "/")
		} else if next != nil {
			out.Next = pageAt(next.Path)
		}
		return err
	})
	return out, err
}

// directoryInBoth returns nil for a snapshot that has no directory at the path. One of the two must.
func directoryInBoth(objects tree.Getter, before, after *snapshot.Snapshot, typed string) (path string, was, is *tree.Entry, err error) {
	var found [2]*tree.Entry
	for i, each := range []*snapshot.Snapshot{before, after} {
		relative, entry, err := each.Find(objects, typed)
		if err != nil && !errors.Is(err, snapshot.ErrNotFound) {
			return "", nil, nil, err
		}
		if err == nil && entry.IsDir() {
			path, found[i] = relative, entry
		}
	}
	if found[0] == nil && found[1] == nil {
		err = fmt.Errorf("a directory %q was %w in %s or %s", typed, snapshot.ErrNotFound, before.Name(), after.Name())
	}
	return path, found[0], found[1], err
}
