package server

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/plugins"
	"github.com/holdfast/holdfast/storage/home"
)

// AdmitHomeOrder holds what this host's server orders to this host's own file, and pins its paths to where they lead now.
func (s *Server) AdmitHomeOrder(order *home.Order) error {
	view := s.Repository.Current()
	settings, governing := view.Config, append(governingFiles(view.Config), piecesFiles(view)...)
	// It is no fault of the order's: the jobs go on once the file allows them.
	deny := func(err error) error { return &home.Obstacle{Kind: home.Unavailable, Text: err.Error()} }
	if s.Topology.View().Standing().Receives {
		return deny(errors.New("its system is the standby"))
	}
	order.Exact = true
	for _, path := range []*string{&order.From.Base, &order.To.Base, &order.Template} {
		if *path == "" {
			continue
		}
		// The path that is used is itself checked, since a link may be changed in between.
		resolved := plugins.Resolved(*path)
		if err := checkDestinations(settings, []string{*path, resolved}); err != nil {
			return deny(err)
		}
		*path = resolved
	}
	own := slices.Concat(storeDirectories(settings), []string{settings.State}, governing)
	for _, path := range []string{homePath(order.From), homePath(order.To), order.Template} {
		if path != "" && slices.ContainsFunc(own, func(kept string) bool { return filepath.IsAbs(kept) && overlap(path, kept) }) {
			return &home.Obstacle{Kind: home.Refused, Text: fmt.Sprintf("%q holds Holdfast's own files, or one that its configuration names", path)}
		}
	}
	if line := order.QuotaCommand; len(line) > 0 && !slices.Contains(settings.Agent.AllowedCommands, line[0]) {
		return deny(fmt.Errorf("%w: %q is not one of agent.allowed_commands in the host's configuration file", access.ErrDenied, line[0]))
	}
	return nil
}

func homePath(place home.Place) string {
	if place.Path == "" {
		return ""
	}
	return place.String()
}
