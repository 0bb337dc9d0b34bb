package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/klauspost/compress/s2"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/tree"
)

func page(number, blocks uint64, data []byte) *Page {
	p := &Page{Number: number, Blocks: blocks, Data: data}
	p.Hash = p.Sum()
	return p
}

func oneOfEach() []Message {
	version := Version{Type: tree.File, Size: 5, Mtime: tree.Time{Seconds: -3, Nanoseconds: 4}, Metadata: 6, Digest: Hash{7, 8}, Group: 9}
	file := tree.Entry{Type: tree.File, Mode: 0o4755, UID: 1, Size: 5, Xattrs: []tree.Xattr{{Name: "user.\xff", Value: "\x00"}}}
	return []Message{
		&Hello{1}, &Refusal{"no"}, &Begin{Path: "a/\xfe\n", Entry: file, Group: 1, Method: Patch, Token: 2, Allocated: 3, Base: Hash{4, 5}},
		&Held{Pages: 1, Updating: true}, &Check{First: 1, Digests: []Hash{{1, 2}}}, &Differences{[]Difference{{Number: 1, Hashes: Segment{3: {1, 2}}}}},
		page(1, 0b101, make([]byte, 1500)), &Ack{Pages: 1, Failed: true, Prompt: true}, &End{Hash{1, 2}}, &Abandon{},
		&Make{Path: "a", Entry: tree.Entry{Type: tree.Symlink, Target: "/"}}, &Link{Path: "a", From: "b", Version: version},
		&Rename{Path: "a", From: "ab", Only: version}, &Remove{"a"}, &Commit{}, &Results{[]Result{{Code: Full, Reason: "full", Digest: Hash{1, 2}}}},
		&Scan{true}, &List{[Buckets]uint64{5: 1}}, &Listed{Path: "a", Version: version}, &Finished{},
	}
}

func encode(t testing.TB, compression Compression, messages ...Message) []byte {
	var out bytes.Buffer
	writer := NewWriter(&out, compression)
	for _, message := range messages {
		if err := writer.Write(message); err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// frame puts a sound header before any bytes.
func frame(compression Compression, size int, stored []byte) []byte {
	header := binary.LittleEndian.AppendUint32([]byte{Protocol, byte(compression)}, uint32(len(stored)))
	header = binary.LittleEndian.AppendUint32(header, uint32(size))
	return append(binary.LittleEndian.AppendUint32(header, checksum(header, stored)), stored...)
}

func TestEveryMessageComesBackAsItWasWritten(t *testing.T) {
	if len(oneOfEach()) != len(blanks)-1 {
		t.Fatal("a kind of message has no example")
	}
	for _, compression := range []Compression{None, Fast} {
		reader := NewReader(bytes.NewReader(encode(t, compression, oneOfEach()...)))
		for _, want := range oneOfEach() {
			if got, err := reader.Read(); err != nil || !cmp.Equal(got, want) {
				t.Fatalf("got %+v and %v, want %+v", got, err, want)
			}
		}
		if _, err := reader.Read(); !errors.Is(err, io.EOF) {
			t.Errorf("at the end: %v", err)
		}
	}
}

func TestNoFlippedBitOrCutPassesForAMessage(t *testing.T) {
	sound := encode(t, Fast, oneOfEach()...)
	for i := range sound {
		flipped := bytes.Clone(sound)
		flipped[i] ^= 1 << (i % 8)
		for _, data := range [][]byte{flipped, sound[:i]} {
			if message, err := NewReader(bytes.NewReader(data)).Read(); err == nil || len(data) > 0 && errors.Is(err, io.EOF) {
				t.Fatalf("at byte %d: got %+v and %v", i, message, err)
			}
		}
	}
}

func TestBadFramesAreRefusedWithinTheLimit(t *testing.T) {
	bomb := make([]byte, 5*FrameMax)
	badHash := page(0, 1, []byte("data"))
	badHash.Hash.Low++
	directory := tree.Entry{Type: tree.Directory}
	for _, test := range []struct {
		want string
		data []byte
	}{
		{"speaks version 2", append([]byte{2}, make([]byte, headerSize)...)},
		{"outside the limit", frame(None, FrameMax+1, nil)},
		{"outside the limit", frame(None, 0, nil)},
		{"does not unpack", frame(None, 2, []byte{15})},
		{"does not unpack", frame(9, 1, []byte{15})},
		{"does not unpack", frame(Fast, 1<<20, s2.Encode(nil, bomb))},
		{"no message of kind 99", frame(None, 1, []byte{99})},
		{"does not match its hash", encode(t, None, badHash)},
		{"out of range", encode(t, None, page(0, 0b11, []byte("too little")))},
		{"out of range", encode(t, None, &Check{Digests: make([]Hash, CheckSegmentsMax+1)})},
		{"out of range", encode(t, None, &Rename{Path: "a/b", From: "a"})},
		{"out of range", encode(t, None, &Remove{Path: ""})},
		{"out of range", encode(t, None, &Make{Path: "", Entry: tree.Entry{Type: tree.Symlink}})},
		{"out of range", encode(t, None, &Begin{Path: "a", Entry: directory})},
		{"not a path", encode(t, None, &Remove{Path: "../a"})},
		{"not a path", encode(t, None, &Remove{Path: "/a"})},
		{"not a path", encode(t, None, &Remove{Path: "a//b"})},
		{"not a path", encode(t, None, &Remove{Path: "a/."})},
		{"not a path", encode(t, None, &Remove{Path: "a\x00b"})},
		{"not a path", encode(t, None, &Rename{Path: "a", From: "b/../../c"})},
		{"over the limit", encode(t, None, &Remove{Path: strings.Repeat("a/", PathMax)})},
		{"standby's own", encode(t, None, &Make{Path: PrivateName, Entry: directory})},
		{"standby's own", encode(t, None, &Remove{Path: strings.ToUpper(PrivateName) + "/marker"})},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := NewReader(bytes.NewReader(test.data)).Read()
		runtime.ReadMemStats(&after)
		if !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), test.want) || after.TotalAlloc-before.TotalAlloc > FrameMax {
			t.Errorf("got %v after %d bytes of memory, want %q", err, after.TotalAlloc-before.TotalAlloc, test.want)
		}
	}
}

func TestCompressionComesBackAfterDataThatDoesNotShrink(t *testing.T) {
	var noise, text []Message
	for number := range uint64(400) {
		noise = append(noise, page(number, anyNumber, trees.Noise(number, PageSize)))
		text = append(text, page(number, anyNumber, make([]byte, PageSize)))
	}
	alone, both := len(encode(t, Fast, noise...)), len(encode(t, Fast, append(noise, text...)...))
	if alone > 401*PageSize || both-alone > (skipsMax+2)*frameTarget {
		t.Errorf("the noise took %d bytes, and the text %d", alone, both-alone)
	}
}

func TestAPageFitsOnlyWhereItsBlocksDo(t *testing.T) {
	for _, test := range []struct {
		page *Page
		size uint64
		fits bool
	}{
		{page(0, 1, make([]byte, 5)), 5, true},
		{page(0, 1, make([]byte, 5)), 6, false},
		{page(0, 1, make([]byte, 5)), 4, false},
		{page(1, 0, nil), PageSize, false},
		{page(1, 0b100, make([]byte, 1)), PageSize + 2*BlockSize + 1, true},
		{page(0, 0b11, make([]byte, BlockSize)), BlockSize, false},
		{page(0, 1<<63, make([]byte, BlockSize)), 2 * PageSize, true},
	} {
		if test.page.Fits(test.size) != test.fits {
			t.Errorf("blocks %b with %d bytes in a file of %d: want %v", test.page.Blocks, len(test.page.Data), test.size, test.fits)
		}
	}
}

// FuzzFrames reads its input as it is, and behind a sound header, which few mutations would get past.
func FuzzFrames(f *testing.F) {
	for _, message := range oneOfEach() {
		for _, compression := range []Compression{None, Fast} {
			data := encode(f, compression, message)
			f.Add(data[1], uint16(binary.LittleEndian.Uint32(data[6:])), data[headerSize:])
		}
	}
	f.Fuzz(func(t *testing.T, compression byte, size uint16, data []byte) {
		for _, input := range [][]byte{data, frame(None, len(data), data), frame(Compression(compression), int(size), data)} {
			for reader := NewReader(bytes.NewReader(input)); ; {
				message, err := reader.Read()
				if err != nil {
					break
				}
				again, err := NewReader(bytes.NewReader(encode(t, None, message))).Read()
				if err != nil || !cmp.Equal(message, again, cmpopts.EquateEmpty()) {
					t.Fatalf("%+v came back as %+v: %v", message, again, err)
				}
			}
		}
	})
}
