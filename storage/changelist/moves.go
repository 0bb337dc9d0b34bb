package changelist

import (
	"context"
	"encoding/binary"
	"strings"
	"sync"

	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/tree"
)

// side is one of the two ends of a rename.
type side int

const (
	leavers  side = iota // their name is only in the first snapshot
	arrivers             // only in the second
)

func (s side) other() side { return 1 - s }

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
	// closed holds the identities of directories that an earlier round should not have opened.
	closed *spill.Table
	// entriesMax, unless 0, is how many leavers and arrivers the search takes before it fails with errTooMany.
	entriesMax int
	round
}

// round is the state of one attempt at the search.
type round struct {
	// rows holds each side's entries by identity, the directories that were opened, and the three queues of identities.
	rows           *spill.Table
	count          [2]int
	hasDirectories [2]bool
	toOpen         [2]queue
	toCompare      queue
	spoiled        bool
}

// ambiguous stands for an identity that one side has under several names.
const ambiguous = ""

func newMoves(ctx context.Context, objects tree.Getter, before, after located, scratch string) *moves {
	m := &moves{ctx: ctx, objects: objects, closed: spill.New(scratch), round: newRound(scratch)}
	m.search = sync.OnceValue(func() error {
		for {
			if err := m.run(before, after); err != nil || !m.spoiled {
				return err
			}
			m.rows.Close()
			m.round = newRound(scratch)
		}
	})
	return m
}

func newRound(scratch string) round {
	rows := spill.New(scratch)
	return round{rows: rows, toOpen: [2]queue{{rows: rows, name: 'l'}, {rows: rows, name: 'a'}}, toCompare: queue{rows: rows, name: 'c'}}
}

func (m *moves) close() {
	m.rows.Close()
	m.closed.Close()
}

// identity is the same for a file under any name. The birth time tells a file from a later one that reuses its inode;
// where there is none, the file must also be unchanged.
func identity(entry *tree.Entry) string {
	key := tree.Entry{Type: entry.Type, Volume: entry.Volume, Inode: entry.Inode, Btime: entry.Btime}
	if entry.Btime == (tree.Time{}) {
		key.Size, key.Mtime, key.Content, key.Target = entry.Size, entry.Mtime, entry.Content, entry.Target
	}
	return string(key.Encode())
}

func rowKey(of side, identity string) string { return string(rune('0'+of)) + identity }

func openedKey(identity string) string { return "o" + identity }

// partner returns the other end of an entry's rename, if it has one.
func (m *moves) partner(of side, end located) (other located, moved bool, err error) {
	if err := m.search(); err != nil || m.count[of.other()] == 0 {
		return other, false, err
	}
	key := identity(end.entry)
	if other, moved, err = m.get(of.other(), key); !moved {
		return other, false, err
	}
	own, moved, err := m.get(of, key)
	return other, moved && own.path.String() == end.path.String(), err
}

func (m *moves) get(of side, identity string) (end located, found bool, err error) {
	row, _, err := m.rows.Get(rowKey(of, identity))
	if err != nil || row == ambiguous {
		return end, false, err
	}
	path, encoded, _ := strings.Cut(row, "\x00")
	entry, err := tree.DecodeEntry([]byte(encoded))
	return located{tree.NewPath(path), &entry}, err == nil, err
}

func (m *moves) run(before, after located) error {
	err := m.stayed(before, after)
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

func (m *moves) left(end located) error { return m.note(leavers, end) }

func (m *moves) arrived(end located) error { return m.note(arrivers, end) }

func (m *moves) stayed(before, after located) error {
	if !after.entry.IsDir() {
		return nil
	}
	return pair(m.ctx, m.objects, before, after, m)
}

func (m *moves) note(on side, end located) error {
	key := identity(end.entry)
	row := end.path.String() + "\x00" + string(end.entry.Encode())
	if earlier, seen, err := m.rows.Get(rowKey(on, key)); err != nil || earlier == row {
		return err
	} else if seen {
		return m.rows.Set(rowKey(on, key), ambiguous)
	}
	if m.count[on]++; m.entriesMax > 0 && m.count[leavers]+m.count[arrivers] > m.entriesMax {
		return errTooMany
	}
	if err := m.rows.Set(rowKey(on, key), row); err != nil || !end.entry.IsDir() {
		return err
	}
	m.hasDirectories[on] = true
	if _, moved, err := m.get(on.other(), key); err != nil {
		return err
	} else if moved {
		return m.toCompare.add(key)
	}
	return m.toOpen[on].add(key)
}

func (m *moves) compareMoved(identity string) error {
	_, opened, err := m.rows.Get(openedKey(identity))
	if opened {
		m.spoiled, err = true, m.closed.Set(identity, "")
	}
	if err != nil {
		return err
	}
	before, found, err := m.get(leavers, identity)
	if !found {
		return err
	}
	after, found, err := m.get(arrivers, identity)
	if !found {
		return err
	}
	return m.stayed(before, after)
}

func (m *moves) open(on side, key string) error {
	if _, moved, err := m.get(on.other(), key); moved || err != nil {
		return err
	}
	if _, closed, err := m.closed.Get(key); closed || err != nil {
		return err
	}
	directory, found, err := m.get(on, key)
	if !found {
		return err
	}
	if err := m.rows.Set(openedKey(key), ""); err != nil {
		return err
	}
	return eachChild(m.ctx, m.objects, directory, func(child located) error {
		if child.entry.IsDir() {
			return m.note(on, child)
		}
		// A side without directories has no more to show, so only its partners are worth a row.
		if _, wanted, err := m.get(on.other(), identity(child.entry)); err != nil || !wanted && !m.hasDirectories[on.other()] {
			return err
		}
		return m.note(on, child)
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
