package access

import "github.com/holdfast/holdfast/projections"

// Check compares who has access with a fresh fold of the journal.
func (s *Service) Check() ([]projections.Difference, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	folded := projections.NewAccess()
	if err := folded.CatchUp(s.journal); err != nil {
		return nil, err
	}
	return s.state.Differences(folded), nil
}

// Rebuild replaces who has access with a fresh fold of the journal.
func (s *Service) Rebuild() error {
	s.changing.Lock()
	defer s.changing.Unlock()
	folded := projections.NewAccess()
	if err := folded.CatchUp(s.journal); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = folded
	return nil
}
