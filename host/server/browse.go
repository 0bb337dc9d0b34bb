package server

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/owner"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// EntryQuery names an entry of a snapshot.
type EntryQuery struct {
	VaultQuery
	Snapshot string `path:"snapshot" doc:"NAME@N, NAME@latest or NAME@YYYY-MM-DD."`
	Path     string `query:"path" doc:"Relative to the dataset, or absolute."`
}

// withEntry finds an entry, and names it in any error.
func (s *Server) withEntry(ctx context.Context, permission access.Permission, in *EntryQuery, use func(from workspace.Reading, path string, entry *tree.Entry) error) error {
	if err := s.allowSnapshot(ctx, permission, in.Snapshot); err != nil {
		return err
	}
	from, err := s.read(ctx, in.Vault, in.Snapshot)
	if err != nil {
		return err
	}
	defer from.Close()
	path, entry, err := from.Find(from.Reader, in.Path)
	if err != nil {
		return err
	}
	if err := use(from, path, entry); err != nil {
		return fmt.Errorf("%s: %w", from.Name(), err)
	}
	return nil
}

type entriesQuery struct {
	EntryQuery
	Prefix string `query:"prefix" doc:"Lists only the names that begin with this."`
	Paging
}

func (s *Server) listEntries(ctx context.Context, in *entriesQuery) (out api.Listing, err error) {
	from, err := in.position()
	if err != nil {
		return out, err
	}
	err = s.withEntry(ctx, access.View, &in.EntryQuery, func(reading workspace.Reading, path string, top *tree.Entry) error {
		if out, err = describeListed(reading, path, top); err != nil {
			return err
		}
		if !top.IsDir() {
			out.Items = append(out.Items, out.Entry)
		}
		for cursor := tree.NewCursor(reading.Reader, top, max(from, in.Prefix)); ; {
			switch entry, err := cursor.Next(); {
			case err != nil:
				if out.Damage, err = apartFromDamage(err); err != nil {
					return err
				}
			case entry == nil || !strings.HasPrefix(entry.Name, in.Prefix):
				return nil
			case len(out.Items) == in.Limit:
				out.Next = pageAt(entry.Name)
				return nil
			default:
				out.Items = append(out.Items, describeItem(tree.Join(path, entry.Name), entry))
			}
		}
	})
	return out, err
}

// describeListed returns a listing without its items.
func describeListed(reading workspace.Reading, path string, top *tree.Entry) (api.Listing, error) {
	from, names := reading.Store(), owner.NewNames()
	listing := api.Listing{Snapshot: describeLoaded(reading.Snapshot), Entry: describeItem(path, top), Owner: names.User(top.UID), Group: names.Group(top.GID)}
	holds, err := from.Holds(reading.Dataset)
	if err != nil {
		return listing, err
	}
	listing.Snapshot.Hold, listing.Items = describeHold(holds, reading.Number), []api.Item{}
	dataset, err := from.Dataset(reading.Dataset)
	if earlier, _ := slices.BinarySearch(dataset.Numbers, reading.Number); earlier > 0 {
		listing.Earlier = store.SnapshotName(dataset.Name, dataset.Numbers[earlier-1])
	}
	if later, _ := slices.BinarySearch(dataset.Numbers, reading.Number+1); later < len(dataset.Numbers) {
		listing.Later = store.SnapshotName(dataset.Name, dataset.Numbers[later])
	}
	return listing, err
}

type walkQuery struct {
	EntryQuery
	Recursive bool `query:"recursive"`
}

func (s *Server) walk(ctx context.Context, in *walkQuery, out lines[api.Entry]) error {
	return s.withEntry(ctx, access.View, &in.EntryQuery, func(from workspace.Reading, path string, top *tree.Entry) error {
		if !top.IsDir() {
			return out.send(describeEntry(path, top))
		}
		if in.Recursive {
			return tree.Walk(from.Reader, tree.NewPath(path), top, func(path *tree.Path, entry *tree.Entry) error {
				return out.send(describeEntry(path.String(), entry))
			})
		}
		var damage error
		for entry, err := range tree.Entries(from.Reader, top) {
			if err != nil {
				damage = err
			} else if err := out.send(describeEntry(tree.Join(path, entry.Name), entry)); err != nil {
				return err
			}
		}
		return damage
	})
}

func describeEntry(path string, e *tree.Entry) api.Entry {
	return api.Entry{
		Path: api.NewPath(path), Type: e.Type.String(), Size: e.Weight().Bytes, Mode: fmt.Sprintf("%04o", e.Mode), UID: e.UID, GID: e.GID,
		Mtime: e.Mtime.Std().UTC().Format(time.RFC3339Nano), Target: e.Target, TargetBase64: api.Exact(e.Target), Unreadable: e.Has(tree.Unreadable),
	}
}

func describeItem(path string, e *tree.Entry) api.Item {
	return api.Item{Entry: describeEntry(path, e), Files: e.Totals.Files, Directories: e.Totals.Directories, Absent: e.Has(tree.ContentAbsent)}
}

// pageAt returns the "next" of a page that starts at a position, which is any bytes.
func pageAt(position string) string { return base64.RawURLEncoding.EncodeToString([]byte(position)) }

// position undoes pageAt.
func (p Paging) position() (string, error) {
	position, err := base64.RawURLEncoding.DecodeString(p.After)
	if err != nil {
		return "", notAPage(p.After)
	}
	return string(position), nil
}

// apartFromDamage is for a reply that gives what could be read, and says what could not.
func apartFromDamage(err error) (damage string, other error) {
	if errors.Is(err, store.ErrDamaged) {
		return api.Printable(err.Error()), nil
	}
	return "", err
}
