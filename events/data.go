package events

import "github.com/fxamacker/cbor/v2"

// CBOR's text strings must be UTF-8, and file names need not be, so Go strings
// are stored as byte strings. Map keys are sorted so that equal values give
// equal bytes.
var (
	dataEncoding = must(cbor.EncOptions{
		String: cbor.StringToByteString,
		Sort:   cbor.SortCoreDeterministic,
		Time:   cbor.TimeRFC3339Nano,
	}.EncMode())
	dataDecoding = must(cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed,
		ByteStringToTime:   cbor.ByteStringToTimeAllowed,
		MaxArrayElements:   EventBytesMax,
	}.DecMode())
)

// EncodeData encodes the exported fields of a struct that the journal carries
// without knowing it: a job's data, or an entity's state.
func EncodeData[T any](value T) ([]byte, error) {
	return dataEncoding.Marshal(value)
}

// DecodeData reads what EncodeData wrote. No data gives the zero value.
func DecodeData[T any](data []byte) (T, error) {
	var value T
	if len(data) == 0 {
		return value, nil
	}
	err := dataDecoding.Unmarshal(data, &value)
	return value, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
