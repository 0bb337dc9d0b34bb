package simulator

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errNoAnswer = errors.New("no answer in time")

// A network carries messages between the host and everybody else. Each takes a time of its own, so they overtake one
// another.
type network struct {
	*world
	lossPercent, repeatPercent int
	delayMax                   time.Duration
	// quietFrom is when the last message that is under way has arrived.
	quietFrom     time.Duration
	partitionEnds time.Duration
}

const delayNormal = 5 * time.Millisecond

func newNetwork(w *world) feature {
	n := &network{world: w, delayMax: delayNormal}
	w.network = n
	mend := func() { n.lossPercent, n.repeatPercent, n.delayMax = 0, 0, delayNormal }
	return feature{
		verbs: []verb{
			{
				name: "bad-network", weight: 2, fault: true,
				invent: func() string {
					return fmt.Sprint(w.random.IntN(50), w.random.IntN(50), " ", w.someTime(pick(w, time.Second, time.Minute)), " ", w.someTime(5*time.Minute))
				},
				do: func(a *arguments) {
					n.lossPercent, n.repeatPercent, n.delayMax = a.number(), a.number(), max(a.duration(), delayNormal)
					w.after(a.duration(), mend)
				},
			},
			{
				name: "partition", weight: 1, fault: true,
				invent: func() string { return w.someTime(3 * time.Minute) },
				do:     func(a *arguments) { n.partitionEnds = w.elapsed + a.duration() },
			},
		},
		heal: func() { mend(); n.partitionEnds = 0 },
		// A copy of an old request could otherwise undo what the features after this one ask for.
		conclude: func() { w.pass(max(n.quietFrom-w.elapsed, 0)) },
	}
}

// send has a message arrive never, once or twice. arrive must not block.
func (n *network) send(what string, arrive func()) {
	if n.elapsed < n.partitionEnds || n.percent(n.lossPercent) {
		n.note("network loses %s", what)
		return
	}
	n.quietFrom = max(n.quietFrom, n.elapsed+2*n.delayMax+time.Second)
	n.after(n.upTo(n.delayMax), arrive)
	if n.percent(n.repeatPercent) {
		n.note("network repeats %s", what)
		n.after(n.upTo(2*n.delayMax), arrive)
	}
}

// callPatience is how long anybody waits for an answer.
const callPatience = 15 * time.Second

// call has a server outside the host handle a request. After an error it may have done so, or may yet.
func (p *process) call(ctx context.Context, what string, handle func()) error {
	if !p.alive() {
		return errKilled
	}
	n, answered := p.world.network, make(chan struct{})
	n.send(what, func() {
		handle()
		n.send("the answer to "+what, func() {
			if !isClosed(answered) {
				close(answered)
			}
		})
	})
	ctx, cancel := context.WithTimeoutCause(ctx, callPatience, errNoAnswer)
	defer cancel()
	err := p.await(ctx, answered)
	if !p.alive() { // what handle writes is the world's, and a message that comes twice may yet write it again
		return errKilled
	}
	return err
}

// ask is a client of the host. It repeats a request until serve, which runs in the host, gives an answer that is final
// and that arrives.
func ask[T any](w *world, what string, serve func(*process) (answer T, final bool), accept func(T)) {
	var (
		attempt  func()
		answered bool
	)
	reply := func(answer T) {
		w.network.send("the answer to "+what, func() {
			if !answered {
				answered = true
				w.jobs.unanswered--
				accept(answer)
			}
		})
	}
	attempt = func() {
		if answered {
			return
		}
		w.after(callPatience, attempt)
		w.network.send(what, func() {
			if p := w.machine.serving(); p != nil {
				p.AfterFunc(0, func() {
					if !p.alive() {
						return
					}
					if answer, final := serve(p); p.alive() && final {
						reply(answer)
					}
				})
			}
		})
	}
	w.jobs.unanswered++
	attempt()
}
