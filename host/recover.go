package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/holdfast/holdfast/actors/recovery"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/secret"
)

// RecoverJournal gives a state directory that has no journal one that is rebuilt from a source. If that fails, the
// directory is as it was.
func RecoverJournal(ctx context.Context, state string, source events.Source) (recovery.Report, error) {
	if state == "" {
		return recovery.Report{}, errNoState
	}
	_, missing := os.Lstat(state)
	if err := prepareState(state); err != nil {
		return recovery.Report{}, err
	}
	dir := filepath.Join(state, journalName)
	report, err := recovery.Recover(ctx, dir, source, recovery.Options{Now: time.Now(), HasSecret: func(name string) bool {
		_, err := secret.In(state).Read(name)
		return err == nil
	}})
	if err != nil && missing != nil {
		_ = os.Remove(state) // unless somebody else has begun to use it
	}
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("there is a journal in %s, and it is never overwritten; stop any daemon and move it away, or name another --state", dir)
	}
	return report, err
}
