// Package names is a cache that tells a search which listings of a dataset it need not open.
//
// It holds the names of every listing once, whichever snapshots share it, so a new snapshot adds only what changed. It
// only ever rules listings out, and never answers by itself: without it a search is slower and gives the same results.
// Using it takes about 60 bytes of memory for each listing, of which a million files have 5,000 to 100,000.
package names

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/store"
)

const suffix = ".names"

// Fold appends text with each letter in one case. Other bytes stay as they are.
func Fold(folded []byte, text string) []byte {
	for i := 0; i < len(text); {
		if b := text[i]; b < utf8.RuneSelf {
			if 'a' <= b && b <= 'z' {
				b -= 'a' - 'A'
			}
			folded, i = append(folded, b), i+1
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if size == 1 {
			folded = append(folded, text[i])
		} else {
			least := r
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				least = min(least, other)
			}
			folded = utf8.AppendRune(folded, least)
		}
		i += size
	}
	return folded
}

// Sieve knows which listings have, anywhere below them, a name that holds some text. A nil Sieve rules nothing out.
type Sieve struct{ matching map[key]bool }

// MayMatch says whether a listing has to be opened.
func (s *Sieve) MayMatch(listing store.ID) bool { return s == nil || s.matching[keyOf(listing)] }

// Search returns the sieve for folded text, which is good for the given top listings. It first adds any that the cache
// lacks. Where there is no cache, or it is busy or cannot be written, the sieve is nil.
func Search(ctx context.Context, objects *store.Reader, dataset string, tops []store.ID, folded []byte) *Sieve {
	path := objects.Store().CachePath(dataset, suffix)
	if len(folded) == 0 || path == "" {
		return nil
	}
	if sieve := search(path, tops, folded); sieve != nil || Add(ctx, objects, dataset, tops...) != nil {
		return sieve
	}
	return search(path, tops, folded)
}

func search(path string, tops []store.ID, folded []byte) *Sieve {
	file, err := openLocked(path, os.O_RDONLY, unix.LOCK_SH)
	if err != nil {
		return nil
	}
	defer file.Close()
	missing := map[key]bool{}
	for _, top := range tops {
		missing[keyOf(top)] = true
	}
	delete(missing, key{}) // an empty directory has no listing
	var (
		sieve   = &Sieve{matching: map[key]bool{}}
		matches []bool // by the number of the node
	)
	for chunk := range readChunks(file) {
		var text []byte
		if chunk.mayHold(folded) {
			var intact bool
			if text, intact = chunk.readNames(); !intact {
				_ = os.Remove(path)
				return nil
			}
		}
		// next is where the text next occurs in what is left of the names.
		next := bytes.Index(text, folded)
		for n := range chunk.nodes() {
			match := next >= 0 && next < n.namesSize
			if len(text) > 0 {
				if text, next = text[n.namesSize:], next-n.namesSize; match {
					next = bytes.Index(text, folded)
				}
			}
			for child := range n.children() {
				match = match || matches[child]
			}
			if matches = append(matches, match); match {
				sieve.matching[n.key] = true
			}
			if len(missing) > 0 {
				delete(missing, n.key)
			}
		}
	}
	if len(missing) > 0 {
		return nil
	}
	return sieve
}

// openLocked never waits, so that a search that has been suspended cannot hold up a backup, nor a backup a search.
func openLocked(path string, flags, lock int) (*os.File, error) {
	if flags&os.O_CREATE != 0 {
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // opening says what is wrong
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), lock|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
