package config

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const (
	keyTag   = "key"
	maxCount = 1024
)

// A field is a key of the file, as its struct tags describe it.
type field struct {
	key      string
	typ      reflect.Type
	check    string
	required bool
}

func fieldsOf(section reflect.Type) []field {
	var fields []field
	for f := range section.Fields() {
		if key, ok := f.Tag.Lookup(keyTag); ok {
			fields = append(fields, field{key: key, typ: f.Type, check: f.Tag.Get("check"), required: f.Tag.Get("required") == "true"})
		}
	}
	return fields
}

func keysOf(section reflect.Type) []string {
	var keys []string
	for _, f := range fieldsOf(section) {
		keys = append(keys, f.key)
	}
	return keys
}

// sectionWith returns the key of the subsection that has the given key, if any.
func sectionWith(section reflect.Type, key string) (string, bool) {
	for _, f := range fieldsOf(section) {
		inner := f.typ
		if inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && slices.Contains(keysOf(inner), key) {
			return f.key, true
		}
	}
	return "", false
}

// parse reads text as a value of the field's type. Only that type decides what
// the text means; how YAML would have typed it plays no part.
func (f field) parse(text string) (any, error) {
	value := reflect.New(f.typ)
	var err error
	switch target := value.Interface().(type) {
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(text))
	case *string:
		*target, err = checkText(f.check, text)
	case *bool:
		*target, err = parseBool(text)
	case *int:
		*target, err = parseCount(text)
	default:
		panic(fmt.Sprintf("config: key %s has the unsupported type %s", f.key, f.typ))
	}
	return value.Elem().Interface(), err
}

// checkText applies a "check" tag, and returns the text in its normal form.
func checkText(check, text string) (string, error) {
	switch check {
	case "":
		return text, nil
	case "name":
		return text, checkName(text)
	case "path":
		return cleanPath(text)
	default:
		panic("config: unknown check " + check)
	}
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	default:
		return false, checkOneOf(text, "true", "false")
	}
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > maxCount {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, maxCount)
	}
	return count, nil
}
