package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// place is a frame in a pack or, with offset 0, all of the pack.
type place struct {
	pack   PackID
	offset uint32
}

func (p place) String() string { return fmt.Sprintf("%s-%d", p.pack, p.offset) }

func parsePlace(name string) (place, bool) {
	packName, offsetText, _ := strings.Cut(name, "-")
	pack, ok := parsePackID(packName)
	offset, err := strconv.ParseUint(offsetText, 10, 32)
	return place{pack, uint32(offset)}, ok && err == nil
}

// damage is the set of places that failed a read. Writers do not rely on them, so that the next backup stores their
// objects again, which also mends the older snapshots that share those. Readers still try them, last.
type damage struct {
	backend files

	mu     sync.RWMutex
	places map[place]bool
}

type damageNote struct {
	Cause string `cbor:"1,keyasint"`
}

func loadDamage(backend files) (*damage, error) {
	names, err := backend.List(damagedDir)
	if err != nil {
		return nil, err
	}
	d := &damage{backend: backend, places: map[place]bool{}}
	for _, name := range names {
		if p, ok := parsePlace(name); ok {
			d.places[p] = true
		}
	}
	return d, nil
}

// passingError is a failed read that says nothing about what is stored, such as a lack of descriptors.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

// readFailure classifies a backend's error. Only a disk's own verdict on its blocks lasts.
func readFailure(err error) error {
	if isAny(err, unix.EIO, unix.EBADMSG, unix.EUCLEAN) {
		return err
	}
	return passingError{err}
}

func isPassing(err error) bool { return errors.As(err, &passingError{}) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// mark notes damage, also in the store if the cause lasts and that can be written.
func (d *damage) mark(p place, cause error) {
	if isUnanswered(cause) {
		return
	}
	d.mu.Lock()
	news := !d.places[p] && !d.places[place{pack: p.pack}]
	if news {
		d.places[p] = true
	}
	d.mu.Unlock()
	if news && !isPassing(cause) {
		_ = putDocument(d.backend, damagedDir+"/"+p.String(), kindDamage, damageNote{Cause: cause.Error()})
	}
}

// forget removes the notes about packs that have gone.
func (d *damage) forget(gone func(PackID) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// In order, so that a simulation can be repeated.
	for _, p := range slices.SortedFunc(maps.Keys(d.places), func(a, b place) int { return strings.Compare(a.String(), b.String()) }) {
		if gone(p.pack) && d.backend.Delete(damagedDir+"/"+p.String()) == nil {
			delete(d.places, p)
		}
	}
}

func (d *damage) covers(l location) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return len(d.places) > 0 && (d.places[place{l.pack, l.frame.offset}] || d.places[place{pack: l.pack}])
}

// packs returns those that have a mark anywhere.
func (d *damage) packs() map[PackID]bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	packs := map[PackID]bool{}
	for p := range d.places {
		packs[p.pack] = true
	}
	return packs
}

// names lists the places in order.
func (d *damage) names() []string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	var names []string
	for p := range d.places {
		names = append(names, p.String())
	}
	slices.Sort(names)
	return names
}
