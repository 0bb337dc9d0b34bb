package transfer_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/reclaim"
	"github.com/holdfast/holdfast/storage/seal"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/transfer"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/verify"
)

const dataset = "payroll"

// files are the contents of a snapshot, by paths of the form DIRECTORY/FILE.
type files = map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// place is a store on a disk in memory, whose requests can be counted and made to fail.
type place struct {
	store.Directory
	t       *testing.T
	disk    *vfs.MemFS
	options store.Options
	// kept has a keeper take in the files, as on a vault host.
	kept bool
	// now and afresh are the options of a copy to it.
	now    time.Time
	afresh bool

	mu sync.Mutex
	// before, if not nil, is asked before each request.
	before   func(verb, name string) error
	requests map[string]int // by verb and first element
	readSize int
}

func newPlace(t *testing.T, encrypted bool) *place {
	t.Helper()
	p := &place{t: t, options: store.Options{CacheDir: t.TempDir()}, requests: map[string]int{}}
	p.useDisk(vfs.NewCrashableMem())
	if encrypted {
		p.options.Key, _ = seal.NewKey(rand.Reader)
	}
	_, err := store.OpenOrCreate(p, p.options)
	must(t, err)
	return p
}

// onDisk is a place with real locks.
func onDisk(t *testing.T) *place {
	t.Helper()
	p := &place{t: t, Directory: store.Directory{Path: filepath.Join(t.TempDir(), "store"), MinFree: new(uint64)}, requests: map[string]int{}}
	_, err := store.OpenOrCreate(p, p.options)
	must(t, err)
	return p
}

func (p *place) useDisk(disk *vfs.MemFS) {
	p.disk, p.Directory = disk, store.Directory{Path: "/store", FS: disk}
}

func (p *place) ask(verb, name string, size int) error {
	p.mu.Lock()
	top, _, _ := strings.Cut(name, "/")
	p.requests[verb+" "+top]++
	p.readSize += size
	before := p.before
	p.mu.Unlock()
	if before == nil {
		return nil
	}
	return before(verb, name)
}

func (p *place) startCounting() { p.requests, p.readSize = map[string]int{}, 0 }

func (p *place) Put(name string, parts ...[]byte) error {
	if err := p.ask("put", name, 0); err != nil {
		return err
	}
	if p.kept {
		return p.keeper().Admit(p.t.Context(), name, slices.Concat(parts...))
	}
	return p.Directory.Put(name, parts...)
}

func (p *place) Get(name string, offset int64, buffer []byte) error {
	if err := p.ask("get", name, len(buffer)); err != nil {
		return err
	}
	return p.Directory.Get(name, offset, buffer)
}

func (p *place) List(dir string) ([]string, error) {
	if err := p.ask("list", dir, 0); err != nil {
		return nil, err
	}
	return p.Directory.List(dir)
}

func (p *place) Delete(name string) error {
	if p.kept {
		return p.keeper().Discard(name)
	}
	return p.Directory.Delete(name)
}

func (p *place) keeper() store.Keeper { return store.Keeper{Backend: p.Directory} }

// remote is a place that a store takes to be far away.
type remote struct{ *place }

func (r remote) Bind(context.Context, store.Pace) store.Backend { return r }

func (p *place) open() *store.Store {
	p.t.Helper()
	var backend store.Backend = p
	if p.kept || p.options.Requests > 0 {
		backend = remote{p}
	}
	opened, err := store.Open(backend, p.options)
	must(p.t, err)
	return opened
}

// backup takes a snapshot. It builds the tree itself, which is quicker than having the files written and scanned.
func (p *place) backup(content files) uint64 {
	p.t.Helper()
	writer, err := p.open().NewWriter(p.t.Context(), 1)
	must(p.t, err)
	defer writer.Close()
	lane, byDir := writer.NewLane(), map[string][]tree.Entry{}
	for _, name := range slices.Sorted(maps.Keys(content)) {
		var builder tree.ContentBuilder
		for chunk := range slices.Chunk([]byte(content[name]), 64<<10) {
			id, err := lane.Put(store.Content, chunk)
			must(p.t, err)
			must(p.t, builder.Add(lane, tree.Extent{Length: uint64(len(chunk)), ID: id}))
		}
		file := tree.Entry{Name: path.Base(name), Type: tree.File}
		must(p.t, builder.Finish(lane, &file))
		byDir[path.Dir(name)] = append(byDir[path.Dir(name)], file)
	}
	var dirs []tree.Entry
	for _, name := range slices.Sorted(maps.Keys(byDir)) {
		dirs = append(dirs, p.directory(lane, name, byDir[name]))
	}
	top := p.directory(lane, "", dirs)
	record := &store.Record{Dataset: dataset, HostName: "fileserver", Job: rand.Text(), Time: time.Now(), Tree: top.Encode()}
	must(p.t, writer.Commit(record))
	return record.Number
}

func (p *place) directory(lane *store.Lane, name string, entries []tree.Entry) tree.Entry {
	var (
		leaves  tree.LeafWriter
		listing tree.ListingBuilder
		start   int
	)
	for i := range entries {
		if i == len(entries)-1 || tree.EndsLeaf(i+1-start, entries[i].Name) {
			parts, err := leaves.Write(lane, entries[start:i+1])
			must(p.t, err)
			must(p.t, listing.Add(lane, parts))
			start = i + 1
		}
	}
	directory := tree.Entry{Name: name, Type: tree.Directory}
	must(p.t, listing.Finish(lane, &directory))
	return directory
}

func (p *place) trySend(to *place, number uint64) (transfer.Result, error) {
	return transfer.Send(p.t.Context(), p.open(), to.open(), dataset, number, transfer.Options{Workers: 3, ListNeeds: to.kept, Now: to.now, Afresh: to.afresh})
}

func (p *place) send(to *place, number uint64) transfer.Result {
	p.t.Helper()
	result, err := p.trySend(to, number)
	must(p.t, err)
	return result
}

func (p *place) numbers() []uint64 {
	p.t.Helper()
	found, err := p.open().Dataset(dataset)
	must(p.t, err)
	return found.Numbers
}

// want reads a whole snapshot back, without the cache.
func (p *place) want(number uint64, content files) {
	p.t.Helper()
	opened, err := store.Open(p.Directory, store.Options{Key: p.options.Key})
	must(p.t, err)
	loaded, err := snapshot.Load(opened, dataset, number)
	must(p.t, err)
	reader, err := opened.NewReader(p.t.Context())
	must(p.t, err)
	defer reader.Close()
	count := 0
	must(p.t, tree.Walk(reader, nil, &loaded.Top, func(path *tree.Path, entry *tree.Entry) error {
		if entry.IsDir() {
			return nil
		}
		var got strings.Builder
		if err := tree.WriteContent(&got, reader, entry); err != nil || got.String() != content[path.String()] {
			return fmt.Errorf("snapshot %d: %s differs: %w", number, path, err)
		}
		count++
		return nil
	}))
	if count != len(content) {
		p.t.Fatalf("snapshot %d has %d files, want %d", number, count, len(content))
	}
}

func (p *place) verify() (result verify.Result, findings []verify.Finding) {
	p.t.Helper()
	result, err := verify.Run(p.t.Context(), p.open(), verify.Options{Scratch: p.t.TempDir()}, func(found verify.Finding) error {
		findings = append(findings, found)
		return nil
	})
	must(p.t, err)
	return result, findings
}

// prune forgets snapshots and frees their space, as whoever looks after the place would.
func (p *place) prune(numbers ...uint64) {
	p.t.Helper()
	if !p.kept {
		must(p.t, p.open().Forget(dataset, numbers))
		_, err := reclaim.Run(p.t.Context(), p.open(), reclaim.Options{Patience: time.Minute})
		must(p.t, err)
		return
	}
	kept, err := p.keeper().Snapshots()
	must(p.t, err)
	must(p.t, p.keeper().Forget(slices.DeleteFunc(kept, func(k store.Kept) bool { return !slices.Contains(numbers, k.Number) })...))
	_, err = p.keeper().Free(p.t.Context(), nil)
	must(p.t, err)
}

// names lists the files below a directory.
func (p *place) names(dir string) (names []string) {
	found, _ := p.Directory.List(dir)
	for _, name := range found {
		if name = path.Join(dir, name); store.IsFileName(name) {
			names = append(names, name)
		} else {
			names = append(names, p.names(name)...)
		}
	}
	slices.Sort(names)
	return names
}

func (p *place) read(name string) []byte {
	p.t.Helper()
	size, err := p.Size(name)
	must(p.t, err)
	data := make([]byte, size)
	must(p.t, p.Directory.Get(name, 0, data))
	return data
}

func (p *place) packBytes() (total int) {
	for _, name := range p.names("packs") {
		total += len(p.read(name))
	}
	return total
}

func (p *place) flip(name string, share float64) {
	p.t.Helper()
	data := p.read(name)
	data[int(float64(len(data))*share)] ^= 1
	must(p.t, p.Directory.Delete(name))
	must(p.t, p.Directory.Put(name, data))
}

// noise is so many files that do not compress, twenty to a directory.
func noise(seed uint64, count, size int) files {
	content := files{}
	for i := range count {
		content[fmt.Sprintf("dir%03d/file%d-%d", i/20, seed, i)] = string(trees.Noise(seed<<32+uint64(i), size))
	}
	return content
}
