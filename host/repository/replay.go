package repository

import "github.com/holdfast/holdfast/projections"

// Check compares what was made through the API with a fresh fold of the journal.
func (r *Repository) Check() ([]projections.Difference, error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	folded := projections.NewRepository()
	if err := folded.CatchUp(r.journal); err != nil {
		return nil, err
	}
	return r.made.Differences(folded), nil
}

// Rebuild replaces what was made through the API with a fresh fold of the journal.
func (r *Repository) Rebuild() error {
	r.changing.Lock()
	defer r.changing.Unlock()
	folded := projections.NewRepository()
	if err := folded.CatchUp(r.journal); err != nil {
		return err
	}
	r.made = folded
	return r.refresh(r.Current().Config)
}
