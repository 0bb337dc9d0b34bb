package verify

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/storage/store"
)

// Part is one of so many equal shares of a store's packs. A pack never changes its share, so going through the parts
// reads every pack. The zero Part is the whole.
type Part struct{ Number, Of uint64 }

// ParsePart reads "3/30", or "" for the whole.
func ParsePart(text string) (Part, error) {
	if text == "" {
		return Part{}, nil
	}
	numberText, ofText, _ := strings.Cut(text, "/")
	number, numberErr := strconv.ParseUint(strings.TrimSpace(numberText), 10, 32)
	of, ofErr := strconv.ParseUint(strings.TrimSpace(ofText), 10, 32)
	if numberErr != nil || ofErr != nil || number < 1 || number > of {
		return Part{}, fmt.Errorf("%q is not a part; write N/TOTAL with N from 1 to TOTAL, such as 1/30", text)
	}
	return Part{number, of}, nil
}

func (p Part) has(pack store.PackID) bool {
	return p.Of == 0 || binary.BigEndian.Uint64(pack[:])%p.Of == p.Number-1
}
