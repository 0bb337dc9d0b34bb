package server

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/repository"
	"github.com/holdfast/holdfast/storage/snapshot"
)

// profileOf returns where permissions on a dataset come from. One that is not configured is in no profile.
func profileOf(view *repository.View, dataset string) string {
	if d, configured := view.Datasets[dataset]; configured {
		return d.Profile()
	}
	return access.Everywhere
}

// may says whether the caller has a permission on a dataset or, with "", on the whole host.
func (s *Server) may(ctx context.Context, permission access.Permission, dataset string) bool {
	return callerOf(ctx).Can(permission, profileOf(s.Repository.Current(), dataset))
}

// allow is may, as an error. That is the same whether or not the dataset exists.
func (s *Server) allow(ctx context.Context, permission access.Permission, dataset string) error {
	switch {
	case s.may(ctx, permission, dataset):
		return nil
	case dataset == "":
		return denied(permission, "the whole host")
	default:
		return denied(permission, fmt.Sprintf("the profile of dataset %q", dataset))
	}
}

// allowSnapshot is allow for the dataset of a reference such as NAME@latest.
func (s *Server) allowSnapshot(ctx context.Context, permission access.Permission, text string) error {
	reference, err := snapshot.ParseReference(text)
	if err != nil {
		return err
	}
	return s.allow(ctx, permission, reference.Dataset)
}

// allowPaths confines the paths that a remote caller names to those that the host's file allows. Among those, it keeps
// the caller out of the directories of datasets on which the caller lacks the permission.
func allowPaths(ctx context.Context, view *repository.View, permission access.Permission, paths ...string) error {
	caller := callerOf(ctx)
	if caller.Local {
		return nil
	}
	for _, path := range paths {
		if !view.Allows(path) {
			return notAllowed(path)
		}
		if caller.Can(permission, access.Everywhere) {
			continue
		}
		for _, other := range view.Datasets {
			overlaps := func(theirs string) bool { return overlap(path, theirs) }
			if !caller.Can(permission, other.Profile()) && slices.ContainsFunc(other.Definition.Paths, overlaps) {
				return fmt.Errorf("%w: %q overlaps a dataset of another profile", access.ErrDenied, path)
			}
		}
	}
	return nil
}

func notAllowed(path string) error {
	return fmt.Errorf("%w: %q is not below any of agent.allowed_paths in the host's configuration file", access.ErrDenied, path)
}

func overlap(path, other string) bool {
	resolved, _ := filepath.EvalSymlinks(other)
	return slices.ContainsFunc([]string{other, resolved}, func(other string) bool {
		return other != "" && (repository.IsWithin(path, other) || repository.IsWithin(other, path))
	})
}
