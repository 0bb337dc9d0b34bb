package simulator

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/notify"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/monitor"
)

// notices is a webhook. It may be told a thing twice under one id, but never under two, and it does hear of a failure
// that lasts.
type notices struct {
	*world
	received map[string]notify.Notice // by id
	ids      map[occasion]string
}

type occasion struct {
	job  string
	time int64
}

func newNotices(w *world) feature {
	n := &notices{w, map[string]notify.Notice{}, map[occasion]string{}}
	return feature{
		settings: "notify: [{url: 'https://webhook.invalid/'}]\n",
		wire: func(p *process) {
			register(p, notify.Workflow(func() []config.Notify { return p.settings.Notify }, p.Now, webhook{n, p}))
			p.modules = append(p.modules, &announcer{monitor: &monitor.Monitor{
				Runtime: p.runtime, Engine: p.server.Engine, Settings: func() *config.Config { return p.settings },
			}})
		},
		observe: func(event events.Event) {
			if t := w.jobs.of(event); t != nil && t.Kind == notify.Kind && t.outcome == events.OutcomeDone && n.received[t.id].ID == "" {
				w.violate("notice %s counts as delivered, and never arrived", t.id)
			}
		},
		conclude: n.conclude,
	}
}

func (n *notices) receive(notice notify.Notice) {
	n.note("webhook hears of the %s of %s %s", notice.Event, notice.Kind, notice.Dataset)
	about := occasion{notice.Job, notice.Time.UnixNano()}
	if earlier := n.ids[about]; earlier != "" && earlier != notice.ID {
		n.violate("the %s of job %s was told as both %s and %s", notice.Event, notice.Job, earlier, notice.ID)
	}
	n.received[notice.ID], n.ids[about] = notice, notice.ID
}

func (n *notices) conclude() {
	heardOf := func(event string, since int) {
		if !n.runUntil(time.Hour, func() bool {
			for _, t := range n.jobs.all[since:] {
				if notice := n.received[t.id]; notice.Event == event && notice.Kind == backup.Kind && notice.Dataset == "docs" {
					return true
				}
			}
			return false
		}) {
			n.violate("rule 6: the webhook has not heard of a %s", event)
		}
	}
	since := len(n.jobs.all)
	n.play("unmount docs 1h\nbackup docs")
	heardOf("failure", since)
	since = len(n.jobs.all)
	n.play("heal\nbackup docs")
	heardOf("recovery", since)
}

// webhook is the way from a process to the recipient.
type webhook struct {
	*notices
	process *process
}

func (h webhook) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	var notice notify.Notice
	if err := json.NewDecoder(request.Body).Decode(&notice); err != nil {
		return nil, err
	}
	if err := h.process.call(request.Context(), "notice "+notice.ID, func() { h.receive(notice) }); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// announcer has the real monitor queue its notices, on a timer in place of the monitor's own goroutines.
type announcer struct {
	module.Base
	monitor *monitor.Monitor
	host    module.Host
}

func (*announcer) Name() string { return "monitor" }

func (a *announcer) Configure(_ context.Context, host module.Host) error {
	a.host = host
	return host.Post(a.Name(), module.Message{})
}

func (a *announcer) Receive(ctx context.Context, message module.Message) {
	_ = a.monitor.Announce(ctx)                  // what it could not queue is still owed next time
	_, _ = a.host.After(20*time.Second, message) // fails only once the host has terminated
}
