package config

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/generated"
)

// TestTheReferenceIsCurrent renders every key of the schema, from its tags.
func TestTheReferenceIsCurrent(t *testing.T) {
	t.Setenv("HOLDFAST_STATE", "/state")
	loaded, err := LoadText(Flags{}, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	var index Index
	index.fillIn()
	r := reference{t: t, sections: []section{{reflect.TypeFor[Config](), "The top level"}}, defaults: []reflect.Value{
		reflect.ValueOf(loaded.Host), reflect.ValueOf(loaded.Agent), reflect.ValueOf(loaded.Verify), reflect.ValueOf(Resolve()),
		reflect.ValueOf(builtInGuard), reflect.ValueOf(index), reflect.ValueOf(Directory{}.Filled().Attributes),
	}}
	for written := 0; written != len(r.sections); written++ { // each may add others
		r.write(r.sections[written])
	}
	generated.Check(t, "../docs/configuration.md", r.text.String())
}

type section struct {
	typ   reflect.Type
	title string
}

type reference struct {
	t        *testing.T
	text     strings.Builder
	sections []section
	// defaults are sections as loading fills them in.
	defaults []reflect.Value
}

func (r *reference) write(s section) {
	fmt.Fprintf(&r.text, "\n### %s\n\n", s.title)
	if _, inherits := s.typ.FieldByName("Settings"); inherits {
		fmt.Fprintf(&r.text, "Each also has the keys of %s.\n\n", r.link(reflect.TypeFor[Settings](), "defaults"))
	}
	r.text.WriteString("| key | value | default | meaning |\n|---|---|---|---|\n")
	r.rows(s, s.typ)
}

func (r *reference) rows(s section, typ reflect.Type) {
	for f := range typ.Fields() {
		if f.Anonymous && f.Type != reflect.TypeFor[Settings]() {
			r.rows(s, f.Type)
		}
		if f.Anonymous || !f.IsExported() || keyOf(f) == "-" {
			continue
		}
		meaning := f.Tag.Get("doc")
		if meaning == "" {
			r.t.Errorf(`%s.%s needs a doc:"..." tag`, typ.Name(), f.Name)
		}
		if types := f.Tag.Get("types"); types != "" {
			meaning += " Only for " + either(strings.Split(types, ",")) + "."
		}
		fmt.Fprintf(&r.text, "| `%s` | %s | %s | %s |\n", keyOf(f), r.kind(s, typ, f), r.unset(typ, f), generated.Prose(meaning))
	}
}

// link refers to a section, which is written later if it is new.
func (r *reference) link(typ reflect.Type, title string) string {
	at := slices.IndexFunc(r.sections, func(s section) bool { return s.typ == typ })
	if at < 0 {
		at, r.sections = len(r.sections), append(r.sections, section{typ, title})
	}
	title = r.sections[at].title
	return fmt.Sprintf("[%s](#%s)", title, strings.ReplaceAll(title, ".", ""))
}

func (r *reference) kind(in section, owner reflect.Type, f reflect.StructField) string {
	typ, list := f.Type, ""
	if typ.Kind() == reflect.Slice {
		typ, list = typ.Elem(), "list of "
	}
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	switch check := f.Tag.Get("check"); {
	case slices.Contains([]string{"Size", "Rate", "Duration", "Schedule", "Zone"}, typ.Name()):
		return list + strings.ToLower(typ.Name())
	case reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return list + "text"
	case typ.Kind() == reflect.Struct:
		title := keyOf(f)
		// What a dataset inherits, and the top level, go by their own keys.
		if in.typ != reflect.TypeFor[Config]() && in.typ != reflect.TypeFor[Settings]() && typ != reflect.TypeFor[Keep]() {
			title = in.title + "." + title
		}
		return list + r.link(typ, title)
	case typ.Kind() == reflect.Bool:
		return "boolean"
	case typ.Kind() == reflect.Int:
		bounds, _ := find(fieldsOf(owner), func(known field) bool { return known.key == keyOf(f) })
		return fmt.Sprintf("%d to %d", bounds.minimum, bounds.maximum)
	case check == "path", check == "name", check == "url":
		return list + check
	default:
		return list + "text"
	}
}

func (r *reference) unset(owner reflect.Type, f reflect.StructField) string {
	switch said, needed := f.Tag.Get("unset"), f.Tag.Get("needed"); {
	case f.Tag.Get("required") != "":
		return "required"
	case needed != "":
		return "required for " + either(strings.Split(needed, ","))
	case said != "":
		return strings.TrimPrefix(said, "-")
	}
	var shown string
	if filled, found := find(r.defaults, func(v reflect.Value) bool { return v.Type() == owner }); found {
		value := reflect.Indirect(filled.FieldByIndex(f.Index))
		if value.IsValid() && !value.IsZero() && value.Kind() != reflect.Struct {
			shown = strings.NewReplacer(`"`, "", "[", "", "]", "", ",", ", ").Replace(string(encode(value.Interface())))
		}
	}
	if f.Type == reflect.TypeFor[bool]() || f.Type == reflect.TypeFor[*bool]() {
		return cmp.Or(shown, "false")
	}
	return shown
}
