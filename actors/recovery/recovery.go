// Package recovery rebuilds a lost journal from a copy of it.
//
// A copy is stale: the journal may have gone on after it. So the new journal gets a new id and says where it came from,
// no job in it runs until a person says so, and no token in it is good. It appears whole or not at all.
package recovery

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

// Caller is the caller of the events that a recovery adds.
const Caller = "recovery"

const pauseReason = `the journal was recovered, and the job may have got further than it shows; "holdfast jobs retry" or "abort" it`

// Options are the surroundings of a recovery.
type Options struct {
	Journal events.Options
	Now     time.Time
	// HasSecret says whether a secret that the journal names has survived.
	HasSecret func(name string) bool
}

// A Report says what a recovery did.
type Report struct {
	Journal  uuid.UUID `json:"journal"`
	From     uuid.UUID `json:"from"`
	Position uint64    `json:"position"`
	// Time is that of the last event recovered. What happened later is lost.
	Time          time.Time `json:"time"`
	PausedJobs    int       `json:"paused_jobs"`
	RevokedTokens int       `json:"revoked_tokens"`
	// LostPasswords names the users who cannot log in until they are given a new one.
	LostPasswords []string `json:"lost_passwords"`
}

// Recover makes a journal in dir. It fails with fs.ErrExist if there is one.
func Recover(ctx context.Context, dir string, source events.Source, options Options) (Report, error) {
	extent := source.Extent()
	r := recovery{
		Options: options, report: Report{From: extent.Journal, Position: extent.Head, LostPasswords: []string{}},
		origin: events.JournalRecovered{From: extent.Journal.String(), Position: extent.Head},
	}
	// A source that is a stream says how it ended, so that the bridge can tell whether anybody has written to it since.
	if stream, ok := source.(interface{ LastRecord() string }); ok {
		r.origin.Record = stream.LastRecord()
	}
	err := events.Create(dir, interruptible{source, ctx}, options.Journal, r.amend)
	return r.report, err
}

// interruptible is a source that fails when a context ends.
type interruptible struct {
	events.Source
	ctx context.Context
}

func (s interruptible) Events() iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for event, err := range s.Source.Events() {
			if err = cmp.Or(context.Cause(s.ctx), err); !yield(event, err) || err != nil {
				return
			}
		}
	}
}

type recovery struct {
	Options
	origin events.JournalRecovered
	report Report

	// versions are those of the ledgers that it adds to.
	accessVersion, journalVersion uint64
}

func (r *recovery) amend(journal *events.Journal) error {
	r.report.Journal = journal.ID()
	queue, access := projections.NewQueue(journal), projections.NewAccess()
	view, err := journal.View()
	if err != nil {
		return err
	}
	defer view.Close()
	for event, err := range view.Events() {
		if err != nil {
			return err
		}
		queue.Apply(event)
		access.Apply(event)
		switch r.report.Time = event.Time; event.Stream {
		case events.AccessStream:
			r.accessVersion = event.Version
		case events.JournalStream:
			r.journalVersion = event.Version
		}
	}
	changes := []change{{events.JournalStream, r.journalVersion, &r.origin}}
	for _, job := range queue.Active() {
		changes = append(changes, change{events.JobStreamPrefix + job.ID, job.Version, &events.JobPaused{Reason: pauseReason}})
		r.report.PausedJobs++
	}
	for i, payload := range r.withdraw(access) {
		changes = append(changes, change{events.AccessStream, r.accessVersion + uint64(i), payload})
	}
	return r.record(journal, changes)
}

// withdraw revokes every token, since one that was revoked after the copy would be good again. A password that was changed
// since is no such danger: its hash went then.
func (r *recovery) withdraw(access *projections.Access) (payloads []events.Payload) {
	for _, id := range slices.Sorted(maps.Keys(access.Tokens)) {
		payloads = append(payloads, &events.TokenRevoked{ID: id})
	}
	r.report.RevokedTokens = len(payloads)
	for _, name := range slices.Sorted(maps.Keys(access.Users)) {
		if user := access.Users[name].Event; user.Secret != "" && !r.HasSecret(user.Secret) {
			user.Secret = ""
			payloads, r.report.LostPasswords = append(payloads, &user), append(r.report.LostPasswords, name)
		}
	}
	return payloads
}

// A change is an event to add after a version of a stream.
type change struct {
	stream  string
	after   uint64
	payload events.Payload
}

// changesPerAppend share a sync, and stay within the limit on an append.
const changesPerAppend = 256

func (r *recovery) record(journal *events.Journal, changes []change) error {
	random := cmp.Or(r.Journal.Random, rand.Reader)
	for some := range slices.Chunk(changes, changesPerAppend) {
		var writes []events.Write
		for _, c := range some {
			id, err := uuid.NewRandomFromReader(random)
			if err != nil {
				return err
			}
			if len(writes) == 0 || writes[len(writes)-1].Stream != c.stream {
				writes = append(writes, events.Write{Stream: c.stream, Expected: c.after})
			}
			write := &writes[len(writes)-1]
			origin := events.Origin{Caller: Caller, Correlation: events.JournalStream}
			write.Events = append(write.Events, events.Event{ID: id, Time: r.Now, Origin: origin, Payload: c.payload})
		}
		if err := journal.Append(writes...); err != nil {
			return err
		}
	}
	return nil
}
