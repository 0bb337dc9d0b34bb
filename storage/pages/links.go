package pages

import (
	"cmp"
	"strconv"

	"github.com/holdfast/holdfast/storage/pages/index"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/tree"
)

// A file with several names is sent under one of them, its leader, and the others are linked to that. The standby never
// changes such a file in place, so each time that the leader changes, the others are linked again.

func isLinked(entry *tree.Entry) bool { return entry.Links > 1 && !entry.IsDir() }

// keyClaim is what is claimed for a file under all its names. No path has a zero byte.
func keyClaim(key uint64) string { return "\x00" + strconv.FormatUint(key, 16) }

// linkedFile sends one name of a file with several.
func (b *batch) linkedFile(outcome *Outcome, key uint64) error {
	path := outcome.Change.Path
	if leader := b.leaders[key]; leader != nil && leader.path == path {
		b.followers = append(b.followers, [2]*Outcome{outcome, leader.outcome})
		return nil
	} else if leader != nil && b.claims.take(b.lane, allBelow, path) == nil {
		b.claimed = append(b.claimed, path)
		return b.link(outcome, leader)
	} else if leader != nil {
		if err := b.commit(); err != nil {
			return err
		}
	}
	first, err := b.leaderOf(path, key)
	if err != nil {
		return err
	}
	paths := []string{keyClaim(key), path}
	if first != path {
		paths = append(paths, first)
	}
	if taken, err := b.claim(allBelow, paths...); !taken || err != nil {
		b.deferTo(outcome, Scope{Path: path})
		return err
	}
	if still, err := b.leaderOf(path, key); still != first || err != nil {
		b.deferTo(outcome, Scope{Path: path})
		return err
	}
	leader := &operation{outcome: outcome, path: first}
	if first != path {
		leader.outcome = &Outcome{Change: Change{Kind: Touched, Path: first, Force: outcome.Change.Force}}
	}
	if leader, err = b.sendEntry(leader, key, nil); err != nil {
		return err
	}
	if leader.version.Type == 0 || leader.version.Group != key {
		if outcome.Status, outcome.Err = leader.outcome.Status, leader.outcome.Err; first != path {
			b.giveUp(outcome, path, leader.outcome.Err)
		}
		return nil
	}
	if b.leaders[key] = leader; first == path {
		return nil
	}
	outcome.Bytes = leader.outcome.Bytes
	return b.link(outcome, leader)
}

// leaderOf returns the first name in the index that the file still has, or else the path. One that waits to be linked
// again leads only if all do: it could be found unchanged, and stay apart from the copy that the others have.
func (b *batch) leaderOf(path string, key uint64) (leader string, err error) {
	err = b.index.Names(key, true, func(name string) error {
		if _, entry, err := b.stat(name); err != nil || source.Key(&entry) != key || b.isExcluded(name, false) {
			return nil //nolint:nilerr // another name may do
		}
		row, err := b.index.Get(name)
		if err != nil || row.Stamp == 0 {
			leader = cmp.Or(leader, name)
			return err
		}
		leader = name
		return index.ErrEnough
	})
	return cmp.Or(leader, path), err
}

func (b *batch) link(outcome *Outcome, leader *operation) error {
	path := outcome.Change.Path
	if row, err := b.index.Get(path); err != nil || !wire.Unrelated(path, leader.path) || !mayReplace(&outcome.Change, &row) {
		b.deferTo(outcome, Scope{Path: path})
		return err
	}
	return b.start(&operation{outcome: outcome, path: path, record: func(result wire.Result) error {
		if leader.outcome.Status == Failed {
			outcome.Status, outcome.Err = Failed, leader.outcome.Err
			b.forgetAgain(path)
			return nil
		}
		if result.Code == wire.Stale {
			return b.distrust(leader.path)
		}
		row, err := b.index.Get(leader.path)
		if err != nil || !succeeded(result) {
			return err
		}
		row.Version = leader.version
		return b.index.Put(path, row)
	}}, &wire.Link{Path: path, From: leader.path, Version: leader.version}, len(path)+len(leader.path))
}

// forgetAgain takes back the comparison that was last asked for, if it is of the path.
func (b *batch) forgetAgain(path string) {
	if last := len(b.result.Again) - 1; last >= 0 && b.result.Again[last].Path == path {
		b.result.Again = b.result.Again[:last]
	}
}

// relinkOthers has the other names of a file that has changed sent again.
func (b *batch) relinkOthers(leader string, key uint64) error {
	return b.index.Names(key, true, func(name string) error {
		if name == leader {
			return nil
		}
		b.again(Scope{Path: name})
		return b.index.Doubt(name)
	})
}
