package names

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shelf is a store that takes listings with no files behind them.
type shelf struct {
	*store.Writer
	t    *testing.T
	lane *store.Lane
	path string
}

func newShelf(t *testing.T) *shelf {
	t.Helper()
	opened, err := store.OpenOrCreate(store.Directory{Path: t.TempDir(), MinFree: new(uint64)}, store.Options{CacheDir: t.TempDir()})
	must(t, err)
	writer, err := opened.NewWriter(t.Context(), 1)
	must(t, err)
	t.Cleanup(writer.Close)
	return &shelf{writer, t, writer.NewLane(), opened.CachePath("data", suffix)}
}

func (s *shelf) directory(name string, entries []tree.Entry) tree.Entry {
	directory := tree.Entry{Name: name, Type: tree.Directory}
	parts, err := new(tree.LeafWriter).Write(s.lane, entries)
	must(s.t, err)
	var listing tree.ListingBuilder
	must(s.t, listing.Add(s.lane, parts))
	must(s.t, listing.Finish(s.lane, &directory))
	return directory
}

// generation returns 40 directories with 1 MB of names, all their own.
func (s *shelf) generation(number int) (directories []tree.Entry) {
	for d := range 40 {
		var entries []tree.Entry
		for i := range 100 {
			entries = append(entries, tree.Entry{Name: fmt.Sprintf("g%d-d%02d-%03d%s", number, d, i, strings.Repeat("n", 240)), Type: tree.File})
		}
		directories = append(directories, s.directory(fmt.Sprintf("%02d", d), entries))
	}
	return directories
}

func (s *shelf) add(directories []tree.Entry) (top store.ID, cacheSize int64) {
	top = s.directory("", directories).Content.ID
	must(s.t, s.Flush())
	must(s.t, Add(s.t.Context(), s.Reader, "data", top))
	info, err := os.Stat(s.path)
	must(s.t, err)
	return top, info.Size()
}

func (s *shelf) wantOnly(top store.ID, directories []tree.Entry, text string, wanted int) {
	s.t.Helper()
	sieve := Search(s.t.Context(), s.Reader, "data", []store.ID{top}, Fold(nil, text))
	for i := range directories {
		if sieve.MayMatch(directories[i].Content.ID) != (i == wanted) || !sieve.MayMatch(top) {
			s.t.Fatalf("the sieve for %q is wrong about directory %d, or the top", text, i)
		}
	}
}

func TestTheCacheGrowsByWhatChangedAndStartsAfreshWhenMostlyOld(t *testing.T) {
	s := newShelf(t)
	first := s.generation(0)
	firstTop, firstSize := s.add(first)
	for i := range first {
		s.wantOnly(firstTop, first, fmt.Sprintf("D%02d-05", i), i)
	}
	if _, size := s.add(first); size != firstSize {
		t.Errorf("the same snapshot took it from %d to %d bytes", firstSize, size)
	}
	edited := slices.Clone(first)
	edited[39] = s.directory("39", []tree.Entry{{Name: "new", Type: tree.File}})
	top, size := s.add(edited)
	if size > firstSize+firstSize/50 {
		t.Errorf("one change took it from %d to %d bytes", firstSize, size)
	}
	s.wantOnly(top, edited, "new", 39)

	for number := 1; number < 3 || size > 2*firstSize; number++ {
		directories := s.generation(number)
		if top, size = s.add(directories); size > smallSizeMax+2*firstSize {
			t.Fatalf("it has grown to %d bytes", size)
		}
		s.wantOnly(top, directories, fmt.Sprintf("g%d-d07", number), 7)
	}
	s.wantOnly(firstTop, first, "g0-d21", 21) // which it has to add again
}

func TestNobodyWaitsForACacheThatIsInUse(t *testing.T) {
	s := newShelf(t)
	top, _ := s.add([]tree.Entry{{Name: "a", Type: tree.File}})
	held, err := openLocked(s.path, os.O_RDONLY, unix.LOCK_EX)
	must(t, err)
	defer held.Close()
	if Add(t.Context(), s.Reader, "data", top) == nil || Search(t.Context(), s.Reader, "data", []store.ID{top}, []byte("A")) != nil {
		t.Error("the cache was used although it is locked")
	}
}

// The checksums are made to fit, so that the fuzzer gets past them.
func FuzzReadingTheCache(f *testing.F) {
	var b builder
	b.numbers = map[key]uint32{}
	b.addNode(key{1}, []byte("NEEDLE\x00"), nil)
	b.addNode(key{2}, nil, []byte{0, 0, 0, 0})
	f.Add(b.table, b.names, []byte("rest"))
	f.Add(b.table[nodeHeadSize:], []byte{}, bytes.Repeat([]byte{0xff}, headSize))
	path := filepath.Join(f.TempDir(), "cache")
	f.Fuzz(func(t *testing.T, table, names, rest []byte) {
		chunk, _ := encodeChunk(0, table, names)
		must(t, os.WriteFile(path, bytes.Join([][]byte{order.AppendUint64([]byte(magic), 1), chunk, rest}, nil), 0o600))
		if sieve := search(path, nil, []byte("NEEDLE")); sieve != nil && len(sieve.matching) > 0 && !bytes.Contains(append(names, rest...), []byte("NEEDLE")) {
			t.Fatal("it found what is not there")
		}
	})
}
