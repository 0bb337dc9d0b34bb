package tree

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/storage/store"
)

type objects map[store.ID][]byte

func (o objects) Put(_ store.Class, object []byte) (store.ID, error) {
	o[sha256.Sum256(object)] = bytes.Clone(object)
	return sha256.Sum256(object), nil
}

func (o objects) Get(id store.ID) ([]byte, error) {
	if o[id] == nil {
		return nil, store.ErrDamaged
	}
	return o[id], nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (o objects) directory(t testing.TB, names []string) *Entry {
	t.Helper()
	var (
		leaves  LeafWriter
		listing ListingBuilder
		open    []Entry
	)
	for i, name := range names {
		if open = append(open, Entry{Name: name, Type: File, Size: 2}); EndsLeaf(len(open), name) || i == len(names)-1 {
			parts, err := leaves.Write(o, open)
			must(t, errors.Join(err, listing.Add(o, parts)))
			open = open[:0]
		}
	}
	directory := &Entry{Type: Directory}
	must(t, listing.Finish(o, directory))
	return directory
}

func TestAHugeListingSharesAllButThePathToAChange(t *testing.T) {
	var names []string
	for i := range 100_000 {
		names = append(names, fmt.Sprintf("%06d", i))
	}
	o := objects{}
	before := o.directory(t, names)
	nodes := len(o)
	after := o.directory(t, slices.Insert(names, 501, "000500x"))
	if len(o)-nodes > 6 || after.Totals != (Totals{Files: 100_001, Bytes: 200_002}) {
		t.Errorf("%d new nodes; %+v", len(o)-nodes, after.Totals)
	}
	var arrived []string
	visits := 0
	must(t, Pair(o, before, after, func(was, is *Entry) error {
		if visits++; was == nil {
			arrived = append(arrived, is.Name)
		}
		return nil
	}))
	if !slices.Equal(arrived, []string{"000500x"}) || visits > 2*nodeItemsMax {
		t.Errorf("%q after %d visits", arrived, visits)
	}
	for name, want := range map[string]bool{"000000": true, "054321": true, "099999": true, "0": false, "054321x": false, "1": false} {
		if entry, err := Find(o, after, name); err != nil || (entry != nil) != want {
			t.Errorf("%s: %v, %v", name, entry, err)
		}
	}
}

func TestAListingLetsNoNameOutOfItsDirectory(t *testing.T) {
	for _, names := range [][]string{{".."}, {"."}, {""}, {"a/b"}, {"a\x00"}, {"a", "a"}, {"b", "a"}} {
		o := objects{}
		if _, err := NewCursor(o, o.directory(t, names), "").Next(); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%q: %v", names, err)
		}
	}
}

func TestANewerNodeIsNotCalledDamage(t *testing.T) {
	if _, err := decodeListing([]byte{kindListing, nodeVersion + 1}); !errors.Is(err, store.ErrNewerFormat) {
		t.Error(err)
	}
}

func TestAFileOfManyExtentsReadsBack(t *testing.T) {
	for _, count := range []int{0, 1, 2, 64, 1024, 50_000} {
		var (
			o         = objects{}
			content   ContentBuilder
			file      Entry
			want, got bytes.Buffer
		)
		for i := range count {
			chunk := fmt.Append(nil, i)
			id, err := o.Put(store.Content, chunk)
			must(t, errors.Join(err, content.Add(o, Extent{Length: uint64(i % 3)}), content.Add(o, Extent{Length: uint64(len(chunk)), ID: id})))
			fmt.Fprintf(&want, "%s%d", make([]byte, i%3), i)
		}
		must(t, content.Finish(o, &file))
		if err := WriteContent(&got, o, &file); err != nil || got.String() != want.String() {
			t.Errorf("%d chunks: %v", count, err)
		}
	}
}

var samples = []Entry{
	{
		Name: "\xff\n", Type: File, Flags: ReadAgain, Mode: 0o4755, UID: math.MaxUint32, GID: 2, Links: 3, Size: math.MaxInt64, Allocated: 4,
		Volume: math.MaxUint64, Inode: 5, Mtime: Time{math.MinInt64, 6}, Ctime: Time{math.MaxInt64, 7}, Btime: Time{8, 9}, Atime: Time{-1, 10},
		Xattrs: []Xattr{{"user.a", ""}}, Content: Content{store.ID{1}, true},
	},
	{Name: "d", Type: Directory, Totals: Totals{1, 2, 3, 4}},
	{Name: "l", Type: Symlink, Target: "\xfe"},
	{Name: "b", Type: BlockDevice, Device: math.MaxUint64},
}

func TestAnEntryKeepsEveryField(t *testing.T) {
	for _, want := range samples {
		if got, err := DecodeEntry(want.Encode()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v, want %+v: %v", got, want, err)
		}
	}
}

func FuzzEntry(f *testing.F) {
	for _, entry := range samples {
		f.Add(entry.Encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if entry, err := DecodeEntry(data); err == nil {
			if again, err := DecodeEntry(entry.Encode()); err != nil || !bytes.Equal(again.Encode(), entry.Encode()) {
				t.Fatalf("%+v: %v", entry, err)
			}
		}
	})
}

func FuzzListing(f *testing.F) {
	f.Add(samples[0].append(samples[1].append(appendNodeHead(nil, kindListing, 0, 2))))
	f.Add(encodeParts(1, []Part{{Last: "a"}, {Last: "b"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		// A node that refers to itself must not make the walk endless.
		previous := ""
		for entry, err := range Entries(objects{{1}: data}, &Entry{Type: Directory, Content: Content{ID: store.ID{1}}}) {
			if err == nil {
				if !IsName(entry.Name) || entry.Name <= previous {
					t.Fatalf("%q after %q", entry.Name, previous)
				}
				previous = entry.Name
			}
		}
	})
}

func FuzzExtents(f *testing.F) {
	f.Add(encodeExtents(0, []Extent{{Length: 4}, {Length: 6, ID: store.ID{2}}}), uint64(10))
	f.Add(encodeExtents(1, []Extent{{Length: 10, ID: store.ID{1}}}), uint64(10))
	f.Fuzz(func(t *testing.T, data []byte, size uint64) {
		var sum uint64
		file := &Entry{Type: File, Size: size, Content: Content{store.ID{1}, true}}
		if EachExtent(objects{{1}: data}, file, func(extent Extent) error { sum += extent.Length; return nil }) == nil && sum != size {
			t.Fatalf("%d bytes in a file of %d", sum, size)
		}
	})
}
