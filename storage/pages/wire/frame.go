package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
)

const (
	// Protocol is the version of frames and messages alike. It is the first byte of every frame.
	Protocol = 1
	// FrameMax is the limit on a frame, packed or not. Only an entry with the most extended attributes comes near it.
	FrameMax = 10 << 20

	// frameTarget is the size from which a frame is sent: enough to compress well, and still within a processor's cache.
	frameTarget = 256 << 10
	headerSize  = 14 // protocol, compression, size, size when unpacked, checksum
	// packedMin is the size below which packing gains nothing.
	packedMin = 512
	// skipsMax is the most frames that go unpacked, without a try, after some that did not shrink.
	skipsMax = 32

	// A frame is prompt if its bytes arrive at promptBytesPerSecond, about what S2 saves on one core. One of less than
	// timedMin comes in a single burst, and says nothing of the link. promptScoreMax frames change the verdict at most.
	promptBytesPerSecond = 500 << 20
	timedMin             = 48 << 10
	promptScoreMax       = 8
)

// Compression says how frames are packed. The values are the protocol's.
type Compression uint8

const (
	// Fast is S2, which keeps up with a local network.
	Fast Compression = iota
	// None sends the bytes as they are.
	None
)

// ErrMalformed is the class of errors that mean the other side broke the protocol.
var ErrMalformed = errors.New("the replication protocol was broken")

// Malformed returns an error of that class.
func Malformed(format string, arguments ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, arguments...))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Writer gathers messages into frames.
type Writer struct {
	out         io.Writer
	compression Compression
	// Both buffers begin with room for the header.
	plain, packed []byte
	skips, pause  int
}

// NewWriter returns a writer that makes one call of out.Write for each frame.
func NewWriter(out io.Writer, compression Compression) *Writer {
	return &Writer{out: out, compression: compression, plain: make([]byte, headerSize)}
}

// SetCompression applies from the frame that is being gathered on.
func (w *Writer) SetCompression(compression Compression) { w.compression = compression }

// Write adds a message to the frame, and sends that if it is full.
func (w *Writer) Write(message Message) error {
	c := codec{data: append(w.plain, message.kind())}
	message.code(&c)
	if len(c.data)-headerSize > FrameMax {
		return fmt.Errorf("a message is over the limit of %d bytes", FrameMax)
	}
	if w.plain = c.data; len(w.plain) >= frameTarget {
		return w.Flush()
	}
	return nil
}

// Send writes a message and flushes.
func (w *Writer) Send(message Message) error {
	if err := w.Write(message); err != nil {
		return err
	}
	return w.Flush()
}

// Flush sends the frame, unless it is empty.
func (w *Writer) Flush() error {
	size := len(w.plain) - headerSize
	if size == 0 {
		return nil
	}
	frame, compression := w.pack()
	frame[0], frame[1] = Protocol, byte(compression)
	binary.LittleEndian.PutUint32(frame[2:], uint32(len(frame)-headerSize))
	binary.LittleEndian.PutUint32(frame[6:], uint32(size))
	binary.LittleEndian.PutUint32(frame[10:], checksum(frame[:headerSize], frame[headerSize:]))
	_, err := w.out.Write(frame)
	if w.plain = w.plain[:headerSize]; size > 4*frameTarget {
		w.plain, w.packed = make([]byte, headerSize), nil
	}
	return err
}

// pack returns the frame in its smaller form. Each full frame that does not shrink doubles the pause before the next try.
func (w *Writer) pack() ([]byte, Compression) {
	payload := w.plain[headerSize:]
	if w.compression == None || len(payload) < packedMin {
		return w.plain, None
	}
	if w.skips > 0 {
		w.skips--
		return w.plain, None
	}
	room := headerSize + s2.MaxEncodedLen(len(payload))
	w.packed = slices.Grow(w.packed[:0], room)
	w.packed = w.packed[:headerSize+len(s2.Encode(w.packed[headerSize:room], payload))]
	if len(w.packed) < len(w.plain)-len(w.plain)/32 {
		w.pause = 0
		return w.packed, w.compression
	}
	if len(w.plain) >= frameTarget {
		w.skips, w.pause = w.pause, min(2*w.pause+1, skipsMax)
	}
	return w.plain, None
}

func checksum(header, payload []byte) uint32 {
	return crc32.Update(crc32.Checksum(header[:10], castagnoli), castagnoli, payload)
}

// Reader takes messages out of frames. It reads nothing beyond the frame that it is in.
type Reader struct {
	in               io.Reader
	stored, unpacked []byte
	rest             []byte
	consumed         int64

	now         func() time.Time // nil unless frames are timed
	promptScore int
}

// NewReader returns a reader at the start of a frame.
func NewReader(in io.Reader) *Reader { return &Reader{in: in} }

// Read returns the next message, or io.EOF between two frames. A page's data lasts until the next call.
func (r *Reader) Read() (Message, error) {
	if len(r.rest) == 0 {
		if err := r.readFrame(); err != nil {
			return nil, err
		}
	}
	kind := int(r.rest[0])
	if kind >= len(blanks) || blanks[kind] == nil {
		return nil, Malformed("there is no message of kind %d", kind)
	}
	message, c := blanks[kind](), codec{data: r.rest[1:], reading: true}
	if message.code(&c); c.err != nil {
		return nil, Malformed("%T: %v", message, c.err)
	}
	r.rest = c.data
	return message, nil
}

// Consumed returns the length of the sound frames so far.
func (r *Reader) Consumed() int64 { return r.consumed }

// TimeBy has the reader time the arrival of frames.
func (r *Reader) TimeBy(now func() time.Time) { r.now = now }

// Prompt says that most of the latest large frames were there as soon as they had begun, so that the link holds nothing
// up. Only this end can tell: to the writer, a slow link and a busy reader feel the same.
func (r *Reader) Prompt() bool { return r.promptScore > 0 }

func (r *Reader) readStored() error {
	if r.now == nil || len(r.stored) < timedMin {
		_, err := io.ReadFull(r.in, r.stored)
		return err
	}
	began := r.now()
	_, err := io.ReadFull(r.in, r.stored)
	if r.now().Sub(began).Seconds()*promptBytesPerSecond <= float64(len(r.stored)) {
		r.promptScore = min(r.promptScore+1, promptScoreMax)
	} else {
		r.promptScore = max(r.promptScore-1, 1-promptScoreMax)
	}
	return err
}

func (r *Reader) readFrame() error {
	if cap(r.stored)+cap(r.unpacked) > 8*frameTarget {
		r.stored, r.unpacked, r.rest = nil, nil, nil
	}
	var header [headerSize]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return err
	}
	if header[0] != Protocol {
		return Malformed("the other host speaks version %d and this one version %d; run the same release on both", header[0], Protocol)
	}
	stored, size := binary.LittleEndian.Uint32(header[2:]), binary.LittleEndian.Uint32(header[6:])
	if size == 0 || size > FrameMax || stored > size {
		return Malformed("a frame of %d bytes, %d when unpacked, is outside the limit of %d", stored, size, FrameMax)
	}
	r.stored = slices.Grow(r.stored[:0], int(stored))[:stored]
	if err := r.readStored(); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	if checksum(header[:], r.stored) != binary.LittleEndian.Uint32(header[10:]) {
		return Malformed("a frame does not match its checksum")
	}
	payload, err := r.unpack(Compression(header[1]), int(size))
	if err != nil || len(payload) != int(size) {
		return Malformed("a frame does not unpack to the %d bytes that it states", size)
	}
	r.rest, r.consumed = payload, r.consumed+headerSize+int64(stored)
	return nil
}

// unpack never produces more than size bytes.
func (r *Reader) unpack(compression Compression, size int) ([]byte, error) {
	if compression == None {
		return r.stored, nil
	}
	if stated, err := s2.DecodedLen(r.stored); compression != Fast || err != nil || stated != size {
		return nil, ErrMalformed
	}
	r.unpacked = slices.Grow(r.unpacked[:0], size)
	return s2.Decode(r.unpacked[:size], r.stored)
}
