package monitor

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/actors/notify"
	"github.com/holdfast/holdfast/actors/provision"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
)

// announceHomes tells of the first provisioning job to fail in each hour, since one bad policy can fail thousands. Their
// streak says nothing: each job is another identity's, so one that succeeds is no recovery.
func (m *Monitor) announceHomes(ctx context.Context, host string) error {
	var first projections.Summary // of the latest hour
	hourOf := func(j projections.Summary) time.Time { return j.Ended.Truncate(time.Hour) }
	filter := projections.Filter{Kind: provision.Kind, Statuses: []projections.Status{projections.Failed}}
	for more := true; more; more = filter.After != 0 {
		page, err := m.Engine.List(filter)
		if err != nil {
			return err
		}
		for _, failed := range page.Jobs {
			if hourOf(failed).After(hourOf(first)) {
				first = failed
			}
		}
		filter.After = page.Next
	}
	if first.ID == "" {
		return nil
	}
	notice := notify.Notice{Event: "failure", Host: host, Kind: first.Kind, Job: first.ID, Time: first.Ended, Error: api.Printable(first.Error)}
	notice.Text = fmt.Sprintf(`Holdfast on %s: provision failed: %s; "holdfast policies check" lists any others`, host, notice.Error)
	return m.tellOnce(ctx, first.Subject(), fmt.Sprint(provision.Kind, " ", hourOf(first).Unix()), notice)
}
