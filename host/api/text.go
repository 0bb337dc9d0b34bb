// Package api holds what a host and its clients say to each other. With --json, commands print these same values.
package api

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
)

// Path is a path in a reply. JSON holds only text, so a path that is not UTF-8 comes with its bytes.
type Path struct {
	Path       string `json:"path"`
	PathBase64 []byte `json:"path_base64,omitempty" doc:"The exact bytes, if they are not UTF-8."`
}

// NewPath wraps a path's bytes.
func NewPath(raw string) Path { return Path{raw, Exact(raw)} }

// Raw returns the path's bytes.
func (p Path) Raw() string { return Raw(p.Path, p.PathBase64) }

// Exact returns the bytes that must go with a string in JSON, if any.
func Exact(raw string) []byte {
	if utf8.ValidString(raw) {
		return nil
	}
	return []byte(raw)
}

// Raw undoes Exact.
func Raw(text string, exact []byte) string {
	if exact != nil {
		return string(exact)
	}
	return text
}

// Bytes is a path or pattern in a request: a string or, if it is not UTF-8, {"base64": "..."}.
type Bytes string

type encodedBytes struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (b Bytes) MarshalJSON() ([]byte, error) {
	if exact := Exact(string(b)); exact != nil {
		return json.Marshal(encodedBytes{exact})
	}
	return json.Marshal(string(b))
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(b))
	}
	var encoded encodedBytes
	err := json.Unmarshal(data, &encoded)
	*b = Bytes(encoded.Base64)
	return err
}

// Schema implements huma.SchemaProvider.
func (Bytes) Schema(huma.Registry) *huma.Schema {
	encoded := map[string]*huma.Schema{"base64": {Type: huma.TypeString, ContentEncoding: "base64"}}
	return &huma.Schema{OneOf: []*huma.Schema{
		{Type: huma.TypeString},
		{Type: huma.TypeObject, Properties: encoded, Required: []string{"base64"}},
	}}
}

// Convert converts between lists of strings and of Bytes.
func Convert[To, From ~string](list []From) (converted []To) {
	for _, item := range list {
		converted = append(converted, To(item))
	}
	return converted
}

// Printable escapes what a terminal would act on or JSON would lose: control characters other than a line's end, and
// bytes that are not UTF-8.
func Printable(text string) string {
	plain := 0
	for plain < len(text) && ' ' <= text[plain] && text[plain] <= '~' {
		plain++
	}
	if plain == len(text) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == '\n' || unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// The trailers of a streamed reply, which are sent to a client that says "TE: trailers". For any other, a stream that
// fails half way is cut off, so that it cannot pass for whole.
const (
	// TrailerError says why the stream ended early.
	TrailerError = "Holdfast-Error"
	// TrailerIncomplete says what a stream that did not fail had to leave out.
	TrailerIncomplete = "Holdfast-Incomplete"
)
