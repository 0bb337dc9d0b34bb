package server

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/repository"
	"github.com/holdfast/holdfast/plugins"
)

// confine returns what a caller's new plug-ins, hooks and volume commands must pass, which is nil on the machine.
func confine(ctx context.Context, view *repository.View) func(config.Piece) error {
	if callerOf(ctx).Local {
		return nil
	}
	anyProfile := func(string) error { return nil }
	return func(piece config.Piece) error {
		return cmp.Or(
			checkPiece(view.Config, piece),
			allowPaths(ctx, view, access.Configure, destinations(piece.Paths), anyProfile),
			// Whoever names the server learns what is in the file.
			allowPaths(ctx, view, access.Read, destinations(piece.SecretFiles), anyProfile),
		)
	}
}

// destinations returns where paths lead. A plug-in follows links, so their text alone says nothing.
func destinations(paths []string) []string {
	all := make([]string, len(paths))
	for i, path := range paths {
		all[i] = plugins.Resolved(path)
	}
	return all
}

// checkPiece holds something that a remote caller defined to the host's file.
func checkPiece(settings *config.Config, piece config.Piece) error {
	if piece.Unbounded != nil {
		return fmt.Errorf("%w: %w, so it can be defined only on the host", access.ErrDenied, piece.Unbounded)
	}
	for _, program := range piece.Programs {
		if !slices.Contains(settings.Agent.AllowedCommands, program) {
			return fmt.Errorf("%w: %q is not one of agent.allowed_commands in the host's configuration file", access.ErrDenied, program)
		}
	}
	return checkDestinations(settings, piece.Paths)
}

func checkDestinations(settings *config.Config, paths []string) error {
	for _, path := range paths {
		if !filepath.IsAbs(path) || filepath.Clean(path) != path {
			return fmt.Errorf("%w: %q is not a clean, absolute path", access.ErrDenied, path)
		}
		if err := checkAllowed(settings, plugins.Resolved(path)); err != nil {
			return err
		}
	}
	return nil
}

// checkPieces holds what remote callers defined for a dataset to the host's file as that is now.
func checkPieces(view *repository.View, d repository.Dataset) error {
	for _, piece := range view.ConfinedPieces(d) {
		if err := checkPiece(withOwnReplica(view.Config, d.Definition.Name), piece); err != nil {
			return fmt.Errorf("%s: %w", piece.Key, err)
		}
	}
	return nil
}

// DatasetSettings returns the settings by which a job's step works now. It refuses those of a dataset that a remote caller
// defined and the host's file no longer allows.
func (s *Server) DatasetSettings(name string) (config.Settings, error) {
	view := s.Repository.Current()
	d, configured := view.Datasets[name]
	if !configured {
		return config.Resolve(), nil
	}
	if err := checkStillAllowed(view, d); err != nil {
		return config.Settings{}, err
	}
	return d.Effective, nil
}

// CheckPieces says whether a dataset's plug-ins, hooks and volume commands may run now.
func (s *Server) CheckPieces(dataset string) error {
	view := s.Repository.Current()
	return checkPieces(view, view.Datasets[dataset])
}

// AdmitPlugins says whether plug-ins may run. Where a remote caller had a say in the dataset, a proposal is held to the host's file too.
func (s *Server) AdmitPlugins(dataset string, paths []string, list []config.Plugin) error {
	view := s.Repository.Current()
	d := view.Datasets[dataset]
	if _, err := (config.Settings{Plugins: list}).Revealed(nil); err != nil {
		return err
	}
	if err := checkPieces(view, d); err != nil || !d.Remote && len(view.ConfinedPieces(d)) == 0 {
		return err
	}
	defined := d.Effective.Pieces()
	for _, plugin := range list {
		if piece := plugin.Piece(plugin.Type); !slices.ContainsFunc(defined, piece.Equal) {
			if err := checkPiece(withOwnReplica(view.Config, dataset), piece); err != nil {
				return err
			}
		}
	}
	added := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return slices.Contains(d.Definition.Paths, path) })
	return checkDestinations(view.Config, added)
}

// piecesFiles returns the programs and the secrets that the datasets name, which no remote caller may replace.
func piecesFiles(view *repository.View) (files []string) {
	for _, d := range view.Datasets {
		for _, piece := range d.Effective.Pieces() {
			files = slices.Concat(files, piece.Programs, piece.SecretFiles)
		}
	}
	return files
}

func hiddenLayers(layers []config.Layer) []config.Layer {
	layers = slices.Clone(layers)
	for i := range layers {
		layers[i].Settings = layers[i].Hidden()
	}
	return layers
}
