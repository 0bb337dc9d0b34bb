package monitor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/notify"
	"github.com/holdfast/holdfast/actors/provision"
	"github.com/holdfast/holdfast/actors/prune"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/vault"
	"github.com/holdfast/holdfast/actors/verify"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
)

// remindAfter is how often a failure that goes on is told again.
const remindAfter = 24 * time.Hour

// unattended are the kinds of job that nobody need be watching.
var unattended = []string{backup.Kind, prune.Kind, verify.Kind, vault.PruneKind}

// Announce queues the notices that are owed. They are derived from the queue, and so are their ids: a crash neither
// loses nor repeats one.
func (m *Monitor) Announce(ctx context.Context) error {
	settings := m.Settings()
	if len(settings.Notify) == 0 {
		return nil
	}
	m.announcing.Lock()
	defer m.announcing.Unlock()
	overview, err := m.Engine.Overview()
	if err != nil {
		return err
	}
	if m.announced == nil {
		m.announced = map[projections.Subject]string{}
	}
	for _, subject := range projections.Subjects(overview.Streaks) {
		notice, occasion := noticeOf(settings.Host.Name, overview.Streaks[subject])
		switch {
		case subject.Kind == provision.Kind && overview.Counts[projections.Failed] > 0:
			err = m.announceHomes(ctx, settings.Host.Name)
		case occasion != "" && slices.Contains(unattended, subject.Kind):
			err = m.tellOnce(ctx, subject, occasion, notice)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tellOnce spares the queue a notice that it has had already, or that is too old to deliver.
func (m *Monitor) tellOnce(ctx context.Context, subject projections.Subject, occasion string, notice notify.Notice) error {
	if occasion == m.announced[subject] || m.Runtime.Clock.Now().Sub(notice.Time) > notify.Lifetime {
		return nil
	}
	if err := m.Tell(ctx, occasion, notice); err != nil {
		return err
	}
	m.announced[subject] = occasion
	return nil
}

// Tell queues a notice for each recipient, unless one has been queued on the same occasion.
func (m *Monitor) Tell(ctx context.Context, occasion string, notice notify.Notice) error {
	for recipient := range m.Settings().Notify {
		// The journal's id keeps a user, who may choose a job's id, from taking this one first.
		id := job.DerivedID(m.Runtime.Journal.ID().String(), occasion, strconv.Itoa(recipient))
		data, err := job.Encode(notify.Job{Recipient: recipient, Notice: notice})
		if err == nil {
			_, err = m.Engine.Submit(ctx, queue.Request{
				ID: id, Kind: notify.Kind, Key: notify.Key(recipient), Caller: m.Name(), Data: data,
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noticeOf returns what there is to say about a streak, and a name for the occasion, which is empty if there is nothing.
func noticeOf(host string, streak projections.Streak) (notice notify.Notice, occasion string) {
	about, day := streak.First, time.Duration(0)
	what := about.Kind
	if about.Dataset != "" {
		what += " of " + strconv.Quote(about.Dataset)
	}
	switch {
	case streak.Failing:
		about, day = streak.Last, streak.Last.Ended.Sub(streak.First.Ended)/remindAfter
		notice = notify.Notice{Event: "failure", Error: api.Printable(about.Error)}
		notice.Text = fmt.Sprintf("Holdfast on %s: %s failed: %s", host, what, notice.Error)
	case streak.Recovered:
		notice = notify.Notice{Event: "recovery", Text: fmt.Sprintf("Holdfast on %s: %s works again", host, what)}
	default:
		return notice, ""
	}
	notice.Host, notice.Kind, notice.Dataset, notice.Job, notice.Time = host, about.Kind, about.Dataset, about.ID, about.Ended
	return notice, fmt.Sprint(streak.First.ID, " ", streak.First.Version, " ", int64(day))
}
