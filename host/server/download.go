package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/storage/archive"
	"github.com/holdfast/holdfast/storage/tree"
)

// attach has a browser save a reply, and never show it. The name loses whatever could make it read as another.
func attach(out *stream, name string) {
	name = strings.Map(func(r rune) rune {
		if r == utf8.RuneError || !unicode.IsGraphic(r) {
			return '_'
		}
		return r
	}, name)
	// Browsers take a percent sign in the plain form of a name for an escape, so every name goes in the escaped form.
	out.wire.reply.Header().Set("Content-Disposition", "attachment; filename*=utf-8''"+strings.ReplaceAll(url.QueryEscape(name), "+", "%20"))
}

type contentQuery struct {
	EntryQuery
	TE string `header:"TE" hidden:"true"`
}

func (s *Server) content(ctx context.Context, in *contentQuery, out *stream) error {
	return s.withEntry(ctx, access.Read, &in.EntryQuery, func(from workspace.Reading, path string, entry *tree.Entry) error {
		var err error
		switch entry.Type {
		case tree.File:
			// A length lets a browser show progress, but a reply that has one can have no trailers.
			if attach(out, entry.Name); in.TE != "trailers" {
				out.wire.reply.Header().Set("Content-Length", strconv.FormatUint(entry.Size, 10))
			}
			err = tree.WriteContent(out, from.Reader, entry)
		case tree.Symlink:
			err = conflict(fmt.Errorf("it is a link to %q, not a file", entry.Target))
		default:
			err = conflict(fmt.Errorf("it is a %s, not a file", entry.Type))
		}
		if err != nil {
			return fmt.Errorf("%q: %w", cmp.Or(path, "."), err)
		}
		return nil
	})
}

// leftOutNamedMax is how many of the files that an export lacks are named.
const leftOutNamedMax = 5

func (s *Server) archive(ctx context.Context, in *EntryQuery, out *stream) error {
	return s.withEntry(ctx, access.Read, in, func(from workspace.Reading, path string, top *tree.Entry) error {
		if from.MetadataOnly {
			return errors.New("it was taken with content: none, so it lists files but cannot export them")
		}
		attach(out, archiveName(from, path)+".tar")
		var (
			absent int
			named  []string
		)
		err := archive.Write(ctx, out, from.Reader, path, top, archive.Options{Scratch: s.Workspace.Scratch(), Absent: func(path string) {
			if absent++; absent <= leftOutNamedMax {
				named = append(named, fmt.Sprintf("%q", path))
			}
		}})
		if absent > 0 {
			out.incomplete = fmt.Sprintf("the export lacks the contents of %d of the entries, which the backup could not read: %s", absent, strings.Join(named, ", "))
		}
		return err
	})
}

func archiveName(from workspace.Reading, at string) string {
	if at == "" {
		return from.Name()
	}
	return path.Base(at)
}
