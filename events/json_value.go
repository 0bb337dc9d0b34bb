package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// marshal leaves <, > and & alone, for people to read. Its values cannot fail.
func marshal[T any](value T) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

// jsonText is a string of any bytes. encoding/json alone would replace those that
// are not UTF-8.
type jsonText string

type jsonBytes struct {
	Base64 []byte `json:"base64"`
}

func (t jsonText) MarshalJSON() ([]byte, error) {
	// Escapes can make text six times its size, and break JSONBytesMax.
	const escapesAllowed = 256
	if quoted := marshal(string(t)); utf8.ValidString(string(t)) && len(quoted) <= len(t)*3/2+escapesAllowed {
		return quoted, nil
	}
	return marshal(jsonBytes{[]byte(t)}), nil
}

func (t *jsonText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' && bytes.IndexByte(data, '\\') < 0 {
		*t = jsonText(data[1 : len(data)-1])
		return nil
	}
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	var raw jsonBytes
	err := json.Unmarshal(data, &raw)
	*t = jsonText(raw.Base64)
	return err
}

// jsonTime is RFC 3339 in UTC, or seconds and nanoseconds for a year that it cannot spell.
type jsonTime time.Time

func (t jsonTime) value() time.Time { return time.Time(t).UTC() }

func (t jsonTime) MarshalJSON() ([]byte, error) {
	if text, err := t.value().MarshalJSON(); err == nil {
		return text, nil
	}
	return marshal([2]int64{t.value().Unix(), int64(t.value().Nanosecond())}), nil
}

func (t *jsonTime) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return (*time.Time)(t).UnmarshalJSON(data)
	}
	var parts [2]int64
	err := json.Unmarshal(data, &parts)
	*t = jsonTime(time.Unix(parts[0], parts[1]))
	return err
}

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	keyCache  sync.Map // of reflect.Type to []string
)

// keysOf returns the JSON keys of a struct's fields.
func keysOf(structure reflect.Type) []string {
	if keys, known := keyCache.Load(structure); known {
		return keys.([]string)
	}
	keys := make([]string, structure.NumField())
	for i := range keys {
		keys[i] = strings.ToLower(wordStart.ReplaceAllString(structure.Field(i).Name, "${1}_$2"))
	}
	keyCache.Store(structure, keys)
	return keys
}

var (
	timeType  = reflect.TypeFor[time.Time]()
	bytesType = reflect.TypeFor[[]byte]()
)

// appendValue writes a payload or a part of one. Going by reflection, a new event
// type has its JSON form without a second list of its fields.
func appendValue(out []byte, value reflect.Value) []byte {
	switch {
	case value.Type() == timeType:
		return append(out, marshal(jsonTime(value.Interface().(time.Time)))...)
	case value.Type() == bytesType:
		return append(out, marshal(append([]byte{}, value.Bytes()...))...) // nil and empty are one
	case value.Kind() == reflect.String:
		return append(out, marshal(jsonText(value.String()))...)
	case value.Kind() == reflect.Struct:
		out = append(out, '{')
		for i, key := range keysOf(value.Type()) {
			out = append(appendValue(fmt.Appendf(out, "%q:", key), value.Field(i)), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case value.Kind() == reflect.Slice:
		out = append(out, '[')
		for i := range value.Len() {
			out = append(appendValue(out, value.Index(i)), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	default:
		return append(out, marshal(value.Interface())...)
	}
}

// readValue reads what appendValue wrote. A missing key leaves its field zero,
// and the checksum tells whether that is right.
func readValue(data json.RawMessage, value reflect.Value) error {
	switch {
	case len(data) == 0:
		return nil
	case value.Type() == timeType:
		return (*jsonTime)(value.Addr().Interface().(*time.Time)).UnmarshalJSON(data)
	case value.Kind() == reflect.String:
		var text jsonText
		err := text.UnmarshalJSON(data)
		value.SetString(string(text))
		return err
	case value.Kind() == reflect.Struct:
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(data, &fields); err != nil {
			return err
		}
		for i, key := range keysOf(value.Type()) {
			if err := readValue(fields[key], value.Field(i)); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
		return nil
	case value.Kind() == reflect.Slice && value.Type() != bytesType:
		var elements []json.RawMessage
		err := json.Unmarshal(data, &elements)
		value.Set(reflect.MakeSlice(value.Type(), len(elements), len(elements)))
		for i := 0; err == nil && i < len(elements); i++ {
			err = readValue(elements[i], value.Index(i))
		}
		return err
	default:
		return json.Unmarshal(data, value.Addr().Interface())
	}
}
