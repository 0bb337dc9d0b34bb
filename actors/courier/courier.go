// Package courier hands jobs to other hosts of the system, and carries the messages of stubs that way.
//
// Sending is itself a job, so it outlasts a crash and waits for a host that is down. It promises that the jobs of one
// kind which one host sends to another are submitted there once each, in the order sent; and that a host takes only the
// kinds that it has allowed.
package courier

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/ledger"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/projections"
)

// Kind is that of the job which sends another.
const Kind = "send"

const (
	sendTimeout = 30 * time.Second
	// A send waits a second longer after each attempt, up to this.
	retryPauseMax = 30 * time.Second
)

var errNoAnswer = errors.New("no answer within " + sendTimeout.String())

// A Parcel is a job for another host.
type Parcel struct {
	Kind, Dataset, Key string
	Data               []byte
}

// An Envelope is one attempt to hand a parcel over.
type Envelope struct {
	Parcel
	// Job is the sender's job.
	Job string
	// Position, in the sender's Journal, rises from each parcel of a kind to the next.
	Journal  string
	Position uint64
}

// A Transport returns nil once the other host has the job in its journal.
type Transport interface {
	Hand(ctx context.Context, to topology.Peer, envelope Envelope) error
}

// Courier is safe for concurrent use, once its host has started.
type Courier struct {
	// Engine is set before the host starts. It needs the courier's workflow first.
	Engine *queue.Engine

	runtime   *entity.Runtime
	ledgers   *ledger.Ledgers
	topology  *topology.Topology
	transport Transport
	allowed   map[string]Check

	// accepting is held from looking a lane up until its next job is recorded.
	accepting entity.RWLocker
	arrivals  *projections.Arrivals
}

// New returns a host's courier.
func New(runtime *entity.Runtime, ledgers *ledger.Ledgers, hosts *topology.Topology, transport Transport) *Courier {
	return &Courier{
		runtime: runtime, ledgers: ledgers, topology: hosts, transport: transport, allowed: map[string]Check{},
		accepting: runtime.NewLock(), arrivals: projections.NewArrivals(),
	}
}

// sending is the data of a job that sends.
type sending struct {
	// Host is empty until the host that has Queue is known.
	Host, Queue string
	Parcel      Parcel
}

// Send has a job submitted on another host, and returns the id of the job that sends it once that is durable. The
// request's own id, if it has one, becomes that id.
func (c *Courier) Send(ctx context.Context, host string, request queue.Request) (id string, err error) {
	return c.send(ctx, sending{Host: host}, request)
}

func (c *Courier) send(ctx context.Context, to sending, request queue.Request) (string, error) {
	to.Parcel = Parcel{Kind: request.Kind, Dataset: request.Dataset, Key: request.Key, Data: request.Data}
	data, err := job.Encode(to)
	if err != nil {
		return "", err
	}
	key := fmt.Sprintf("%s/%s/%s", Kind, to.Host, request.Kind)
	return c.Engine.Submit(ctx, queue.Request{ID: request.ID, Kind: Kind, Dataset: request.Dataset, Key: key, Caller: request.Caller, Data: data})
}

// Workflow returns the job that sends. It never fails, since the next would then overtake it.
func (c *Courier) Workflow() job.Definition {
	return job.Workflow[sending]{Kind: Kind, Version: 1, Steps: []job.Step[sending]{
		// The host is recorded before anything is sent, so that a queue which moves cannot get a message twice.
		{Name: "locate", Do: c.locate},
		{Name: "hand over", Do: c.handOver},
	}}
}

func (c *Courier) handOver(ctx context.Context, run *job.Run, data *sending) error {
	to, err := c.topology.View().Find(data.Host, topology.InSystem()...)
	if err != nil {
		return c.wait(run, err)
	}
	patience, cancel := c.runtime.WithTimeout(ctx, sendTimeout, errNoAnswer)
	defer cancel()
	journal := c.runtime.Journal
	if err := c.transport.Hand(patience, to, Envelope{data.Parcel, run.JobID, journal.ID().String(), journal.Head()}); err != nil {
		return c.wait(run, err)
	}
	return nil
}

func (c *Courier) wait(run *job.Run, reason error) error {
	pause := min(time.Duration(run.Attempt)*time.Second, retryPauseMax)
	return job.WaitUntil(c.runtime.Clock.Now().Add(pause), reason.Error())
}
