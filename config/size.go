package config

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
)

// Size is a number of bytes.
type Size int64

// UnmarshalText reads what ParseSize does.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := ParseSize(string(text))
	*s = Size(bytes)
	return err
}

// MarshalText writes the size exactly, in the largest unit that allows it.
func (s Size) MarshalText() ([]byte, error) {
	for _, unit := range []string{"TiB", "TB", "GiB", "GB", "MiB", "MB", "KiB", "kB"} {
		if bytes, _ := ParseSize("1" + unit); s > 0 && int64(s)%bytes == 0 {
			return fmt.Appendf(nil, "%d%s", int64(s)/bytes, unit), nil
		}
	}
	return fmt.Appendf(nil, "%dB", s), nil
}

// MarshalText writes what UnmarshalText reads.
func (r Rate) MarshalText() ([]byte, error) {
	size, err := Size(r).MarshalText()
	return append(size, "/s"...), err
}

// Rate is a number of bytes a second.
type Rate int64

// Network speeds are quoted in bits, and "100Mb" taken as bytes would be eight
// times what was meant.
var bitRate = regexp.MustCompile(`([KMG]i?b|bits?|bps)$`)

// UnmarshalText reads a size, with or without "/s" after it.
func (r *Rate) UnmarshalText(text []byte) error {
	size := strings.TrimSuffix(string(text), "/s")
	if bitRate.MatchString(size) {
		return fmt.Errorf("%q looks like bits; give bytes a second, such as 50MB/s", text)
	}
	bytes, err := ParseSize(size)
	*r = Rate(bytes)
	return err
}

// This is narrower than what humanize takes: it drops commas, so that "1,5GB"
// would be 15GB, and rounds a bare "0.5" down to nothing.
var sizeForm = regexp.MustCompile(`^(\d+|\d+(\.\d+)? ?[A-Za-z]+)$`)

// ParseSize reads a number of bytes, such as "512MB" or "1.5GiB". MB and M
// count in thousands, MiB in 1024s; case does not matter. A whole number alone
// is bytes.
func ParseSize(text string) (int64, error) {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes > math.MaxInt64 || !sizeForm.MatchString(text) {
		return 0, fmt.Errorf("%q is not a size; write a number and a unit, such as 512MB or 1.5GiB", text)
	}
	return int64(bytes), nil
}
