package server

import (
	"cmp"
	"context"
	"errors"

	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/search"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

func (s *Server) treemap(ctx context.Context, in *EntryQuery) (out api.Treemap, err error) {
	err = s.withEntry(ctx, access.View, in, func(from workspace.Reading, path string, directory *tree.Entry) error {
		top, err := search.Map(ctx, from.Reader, path, directory)
		if top != nil {
			out = api.Treemap{Snapshot: from.Name(), Path: api.NewPath(path), Top: describeTile(top)}
		}
		out.Damage, err = apartFromDamage(err)
		return err
	})
	return out, err
}

func describeTile(tile *search.Tile) api.Tile {
	described := api.Tile{Name: tile.Name, NameBase64: api.Exact(tile.Name), Type: tile.Type.String(), Totals: describeTotals(search.TotalsOf(tile.Entry))}
	for _, inner := range tile.Tiles {
		described.Tiles = append(described.Tiles, describeTile(inner))
	}
	if tile.Rest.Entries() > 0 {
		described.Rest = new(describeTotals(tile.Rest))
	}
	return described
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
		shares, err := search.Usage(ctx, from.Reader, &s.tallies, search.UsageQuery{
			At: path, Directory: top, By: search.Grouping(in.By), Top: in.Top, Now: s.Workspace.Now(), Workers: s.Workspace.Workers,
		})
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
