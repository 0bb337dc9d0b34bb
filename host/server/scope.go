package server

import (
	"context"
	"fmt"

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

// allowFlow keeps a caller from bringing files out of a profile where the caller may not read them, into one where the
// caller may.
func allowFlow(ctx context.Context, from, to string) error {
	if caller := callerOf(ctx); caller.Can(access.Read, to) && !caller.Can(access.Read, from) {
		return denied(access.Read, "the profile that has those files now")
	}
	return nil
}
