package server

import (
	"time"

	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/storage/scan"
)

// OnChange implements lookout.Work.
func (s *Server) OnChange() map[string]time.Duration {
	intervals := map[string]time.Duration{}
	for name, d := range s.Repository.Current().Datasets {
		if d.Effective.Schedule.IsOnChange() && !s.isStandingBy(d) {
			intervals[name] = d.Effective.Schedule.Interval()
		}
	}
	return intervals
}

// DatasetSource returns what a configured dataset's backups read, and their store. One that has just been dropped has no paths.
func (s *Server) DatasetSource(name string) (scan.Source, workspace.Location) {
	view := s.Repository.Current()
	if d, configured := view.Datasets[name]; configured && checkStillAllowed(view, d) == nil {
		return d.Source(), view.Location()
	}
	return scan.Source{}, view.Location()
}
