package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Aliases let a small file stand for a huge one, so what is read is limited as
// well as the file. Depth needs no limit: the walk follows the schema.
const (
	maxValues    = 100_000
	maxTextBytes = 4096 // the longest path that Linux accepts
)

// A walker reads YAML nodes beside the schema. It builds the maps and lists
// that viper takes, with each value in its final type. Whatever is wrong it
// reports and leaves nil, so that the rest of the file is still checked.
type walker struct {
	report
	values int
}

func newWalker(file string) *walker {
	return &walker{report: report{file: file, lines: map[string]int{}}}
}

// value reads the node at path as the field f.
func (w *walker) value(node *yaml.Node, f field, path string) any {
	if w.values++; w.values == maxValues {
		w.add(node.Line, path, fmt.Errorf("the file holds %d values or more, counting each use of an alias", maxValues))
	}
	if w.stopped() {
		return nil
	}
	w.lines[path] = node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	// To YAML the pattern !keep.log is a tag on an empty value.
	if node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str" {
		w.add(node.Line, path, fmt.Errorf(`YAML reads %q as a tag; put quotes around a value that begins with "!"`, node.Tag))
		return nil
	}
	if f.typ.Kind() == reflect.Pointer {
		f.typ = f.typ.Elem()
	}
	switch f.typ.Kind() {
	case reflect.Struct:
		return w.section(node, f.typ, path)
	case reflect.Slice:
		return w.list(node, f, path)
	default:
		value, err := scalar(node, f)
		if err != nil {
			w.add(node.Line, path, err)
			return nil
		}
		return value
	}
}

func (w *walker) stopped() bool { return w.values >= maxValues || w.full() }

func (w *walker) section(node *yaml.Node, typ reflect.Type, path string) map[string]any {
	fields, keys := fieldsOf(typ), keysOf(typ)
	settings := map[string]any{}
	if node.Kind != yaml.MappingNode && !isNull(node) {
		w.add(node.Line, path, fmt.Errorf(`expected "key: value" lines for %s, but found %s`, either(keys), describe(node)))
		return settings
	}

	var misspelt []string
	for pair := range slices.Chunk(node.Content, 2) {
		if w.stopped() {
			return settings
		}
		key, line := printable(pair[0].Value), pair[0].Line
		keyPath := join(path, key)
		i := slices.Index(keys, key)
		switch _, repeated := settings[key]; {
		case pair[0].Kind != yaml.ScalarNode:
			w.add(line, path, fmt.Errorf("expected a key, but found %s", describe(pair[0])))
		case i < 0:
			meant, err := explainUnknown(key, typ)
			misspelt = append(misspelt, meant)
			w.add(line, keyPath, err)
		case repeated:
			w.add(line, keyPath, errors.New("is given twice; keep one"))
		default:
			settings[key] = w.value(pair[1], fields[i], keyPath)
		}
	}

	for _, f := range fields {
		if _, given := settings[f.key]; f.required && !given && !slices.Contains(misspelt, f.key) {
			w.add(node.Line, join(path, f.key), errors.New("is missing"))
		}
	}
	return settings
}

// list does not take a lone value for a list of one: "*.o, *.a" would then be
// a pattern that silently matches nothing.
func (w *walker) list(node *yaml.Node, f field, path string) []any {
	f.typ = f.typ.Elem()
	switch {
	case node.Kind == yaml.ScalarNode && !isNull(node) && f.typ.Kind() != reflect.Struct:
		w.add(node.Line, path, fmt.Errorf("expected a list; write [%q]", node.Value))
		return nil
	case node.Kind != yaml.SequenceNode && !isNull(node):
		w.add(node.Line, path, fmt.Errorf(`expected a list, but found %s; begin each item with "- "`, describe(node)))
		return nil
	case len(node.Content) == 0 && f.required:
		w.add(node.Line, path, errors.New("is empty; give at least one"))
	}
	if isNull(node) {
		return nil
	}
	items := []any{} // an empty list overrides an inherited one
	for i := 0; i < len(node.Content) && !w.stopped(); i++ {
		items = append(items, w.value(node.Content[i], f, fmt.Sprintf("%s[%d]", path, i)))
	}
	return items
}

func scalar(node *yaml.Node, f field) (any, error) {
	switch {
	case node.Kind != yaml.ScalarNode:
		return nil, fmt.Errorf(`expected one value, but found %s; text with brackets or ": " in it needs quotes`, describe(node))
	case node.Value == "":
		return nil, errors.New("has no value; give one, or remove it")
	case isNull(node):
		return nil, fmt.Errorf("YAML reads %s as no value; put quotes around it, or remove it", node.Value)
	case len(node.Value) > maxTextBytes:
		return nil, fmt.Errorf("is longer than %d bytes", maxTextBytes)
	default:
		return f.parse(node.Value)
	}
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return `"key: value" lines`
	case yaml.SequenceNode:
		return "a list"
	case yaml.AliasNode:
		return "an alias"
	default:
		return fmt.Sprintf("%.40q", discreet(node.Value))
	}
}

// discreet hides text that may be a misplaced URL, or a piece of one, with a password in it.
func discreet(text string) string {
	if strings.Contains(text, "://") || strings.LastIndex(text, "@") > 0 {
		return "(a URL)"
	}
	return text
}

// printable shortens and escapes a key, so that an error about it is one line.
func printable(key string) string {
	quoted := fmt.Sprintf("%.64q", discreet(key))
	return quoted[1 : len(quoted)-1]
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
