package api

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzAnyNameSurvivesJSONAndPrintsSafely(f *testing.F) {
	for _, name := range []string{"", "plain", "\xfe", "\xff", "\ufffd", "a\nb", "\x1b[2J", "\u009b", `{"base64":""}`} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		type message struct {
			Reply   Path
			Request Bytes
		}
		var got message
		encoded, err := json.Marshal(message{NewPath(name), Bytes(name)})
		if err == nil {
			err = json.Unmarshal(encoded, &got)
		}
		if err != nil || got.Reply.Raw() != name || string(got.Request) != name {
			t.Errorf("%q came through %s as %+v: %v", name, encoded, got, err)
		}

		text := Printable(name)
		acts := func(r rune) bool { return r != '\n' && unicode.IsControl(r) }
		if !utf8.ValidString(text) || strings.ContainsFunc(text, acts) || Printable(text) != text {
			t.Errorf("%q prints as %q", name, text)
		}
	})
}
