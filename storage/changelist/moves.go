package changelist

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/tree"
)

// moves finds renames: an identity that left one name and arrived at one name.
//
// An entry may have moved into a new directory or out of a removed one, so those are opened up too, breadth first. That
// stops at any directory found on both sides, whose two states are compared instead. The search runs when the
// changelist first meets an added or removed entry, so one that has only modifications pays nothing.
//
// A directory may be opened and only later turn out to have moved. Its entries were then taken for leavers or arrivers
// wrongly, so the search starts again and leaves that directory closed.
type moves struct {
	ctx     context.Context
	objects tree.Getter
	search  func() error
	// before and after are the directories that are compared.
	before, after located
	// closed holds the identities of directories that an earlier round should not have opened.
	closed *spill.Table
	// entriesMax, unless 0, is how many leavers and arrivers the search takes before it fails with errTooMany.
	entriesMax int
	round
}

// round is the state of one attempt at the search.
type round struct {
	// rows holds the ends of each identity. plans holds the directories that were opened, and the three queues of identities.
	rows  *spill.Hashed
	plans *spill.Table
	count [2]int
	// matched says that some identity is on both sides.
	matched        bool
	hasDirectories [2]bool
	toOpen         [2]queue
	toCompare      queue
	spoiled        bool
}

// Once one side has oneSidedMin entries and the other none, it is worth looking ahead whether the other has any at all.
const oneSidedMin = 4096

var errOneSided = errors.New("nothing can have moved")

func newMoves(ctx context.Context, objects tree.Getter, before, after located, scratch string) *moves {
	m := &moves{ctx: ctx, objects: objects, before: before, after: after, closed: spill.New(scratch), round: newRound(scratch)}
	m.search = sync.OnceValue(func() error {
		for {
			if err := m.run(); errors.Is(err, errOneSided) {
				return nil
			} else if err != nil || !m.spoiled {
				return err
			}
			m.round.close()
			m.round = newRound(scratch)
		}
	})
	return m
}

func newRound(scratch string) round {
	plans := spill.New(scratch)
	return round{
		rows: spill.NewHashed(scratch), plans: plans,
		toOpen: [2]queue{{rows: plans, name: 'l'}, {rows: plans, name: 'a'}}, toCompare: queue{rows: plans, name: 'c'},
	}
}

func (r *round) close() {
	r.rows.Close()
	r.plans.Close()
}

func (m *moves) close() {
	m.round.close()
	m.closed.Close()
}

func openedKey(identity string) string { return "o" + identity }

// partner returns the other end of an entry's rename, if it has one.
func (m *moves) partner(of side, end located) (other located, moved bool, err error) {
	if err := m.search(); err != nil || !m.matched {
		return other, false, err
	}
	known, err := m.get(identity(end.entry))
	if !known.isMove() || known.path(of) != end.path.String() {
		return other, false, err
	}
	other, err = known.at(of.other())
	return other, err == nil, err
}

func (m *moves) get(identity string) (ends, error) {
	row, _, err := m.rows.Get(identity)
	return decodeEnds(row), err
}

func (m *moves) run() error {
	err := m.stayed(m.before, m.after)
	for err == nil && m.count[leavers] > 0 && m.count[arrivers] > 0 {
		// The sides take turns, so that neither is opened to its depths before the other shows that it has only moved.
		turn := arrivers
		if m.toOpen[arrivers].empty() || !m.toOpen[leavers].empty() && m.count[leavers] < m.count[arrivers] {
			turn = leavers
		}
		switch {
		case !m.toCompare.empty():
			err = m.toCompare.take(m.compareMoved)
		case !m.toOpen[turn].empty():
			err = m.toOpen[turn].take(func(identity string) error { return m.open(turn, identity) })
		default:
			return nil
		}
	}
	return err
}

func (m *moves) left(end located) error { return m.note(leavers, end, false) }

func (m *moves) arrived(end located) error { return m.note(arrivers, end, false) }

func (m *moves) stayed(before, after located) error {
	if !after.entry.IsDir() {
		return nil
	}
	return pair(m.ctx, m.objects, before, after, m)
}

// note adds an entry to a side or, with onlyPartner, does so if the other side has it.
func (m *moves) note(on side, end located, onlyPartner bool) error {
	key := identity(end.entry)
	known, err := m.get(key)
	if err != nil || onlyPartner && !known.has(on.other()) {
		return err
	}
	switch encoded := encodeEnd(end); known[on] {
	case encoded:
		return nil
	case "":
		known[on] = encoded
	default:
		known[on] = ambiguous
		return m.rows.Set(key, known.encode())
	}
	if err := m.countOne(on); err != nil {
		return err
	}
	m.matched = m.matched || known.isMove()
	if err := m.rows.Set(key, known.encode()); err != nil || !end.entry.IsDir() {
		return err
	}
	if m.hasDirectories[on] = true; known.isMove() {
		return m.toCompare.add(key)
	}
	return m.toOpen[on].add(key)
}

func (m *moves) countOne(on side) error {
	if m.count[on]++; m.entriesMax > 0 && m.count[leavers]+m.count[arrivers] > m.entriesMax {
		return errTooMany
	}
	if m.entriesMax > 0 || m.count[on] != oneSidedMin || m.count[on.other()] > 0 {
		return nil
	}
	look := lookout{ctx: m.ctx, objects: m.objects, forLeavers: on == arrivers, forArrivers: on == leavers}
	found, err := look.between(m.before, m.after)
	if err == nil && !found {
		err = errOneSided
	}
	return err
}

func (m *moves) compareMoved(identity string) error {
	_, opened, err := m.plans.Get(openedKey(identity))
	if opened {
		m.spoiled, err = true, m.closed.Set(identity, "")
	}
	if err != nil {
		return err
	}
	known, err := m.get(identity)
	if !known.isMove() {
		return err
	}
	before, err := known.at(leavers)
	if err != nil {
		return err
	}
	after, err := known.at(arrivers)
	if err != nil {
		return err
	}
	return m.stayed(before, after)
}

func (m *moves) open(on side, key string) error {
	known, err := m.get(key)
	if known.has(on.other()) || !known.has(on) {
		return err
	}
	if _, closed, err := m.closed.Get(key); closed || err != nil {
		return err
	}
	directory, err := known.at(on)
	if err == nil {
		err = m.plans.Set(openedKey(key), "")
	}
	if err != nil {
		return err
	}
	return eachChild(m.ctx, m.objects, directory, func(child located) error {
		// A side without directories has no more to show, so only its partners are worth a row.
		return m.note(on, child, !child.entry.IsDir() && !m.hasDirectories[on.other()])
	})
}

// queue is a first-in, first-out queue in a table.
type queue struct {
	rows        *spill.Table
	name        byte
	first, next uint64
}

func (q *queue) key(position uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte{q.name}, position))
}

func (q *queue) empty() bool { return q.first == q.next }

func (q *queue) add(value string) error {
	q.next++
	return q.rows.Set(q.key(q.next-1), value)
}

func (q *queue) take(use func(value string) error) error {
	value, _, err := q.rows.Get(q.key(q.first))
	if q.first++; err != nil {
		return err
	}
	return use(value)
}
