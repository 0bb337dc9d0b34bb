package feed

import (
	"testing"

	"golang.org/x/sys/unix"
)

func FuzzDecodeEvent(f *testing.F) {
	f.Add([]byte("\x38\x00\x00\x00\x03\x00\x18\x00\x02\x00\x00\x00\x00\x00\x00\x00\xff\xff\xff\xff\x01\x00\x00\x00" +
		"\x02\x00\x20\x00fsidfsid\x08\x00\x00\x00\x01\x00\x00\x00\x0c\x00\x00\x00gen.abc\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, rest, err := decodeEvent(data); err == nil && len(rest) > len(data)-unix.FAN_EVENT_METADATA_LEN {
			t.Fatalf("%d of %d bytes are left, so reading would not end", len(rest), len(data))
		}
	})
}

func FuzzMappedFile(f *testing.F) {
	f.Add([]byte("7f20-7f21 rw-s 00000000 fe:00 1234      /srv/a file\n"))
	f.Fuzz(func(t *testing.T, line []byte) {
		if file, isFile := mappedFile(line); isFile != (file.Inode != 0) {
			t.Fatalf("%q gives %v and %v", line, file, isFile)
		}
	})
}
