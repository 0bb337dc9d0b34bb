package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
)

// ParseCatalog reads defaults, profiles and datasets from YAML or JSON, as
// strictly as a configuration file. The name stands for the text in errors. A
// profile that a dataset names may be defined elsewhere.
func (f Flags) ParseCatalog(name string, text []byte) (Catalog, error) {
	var catalog Catalog
	if len(text) > maxFileBytes {
		return catalog, &Error{File: name, Err: errTooLarge}
	}
	root, err := parseYAML(name, text)
	if err != nil {
		return catalog, err
	}
	walker := newWalker(name)
	if err := assemble(viper.New(), walker.section(root, reflect.TypeFor[Catalog](), ""), &catalog); err != nil {
		return catalog, &Error{File: name, Err: err}
	}
	checkCatalog(&catalog, &walker.report)
	if f.CheckExclude != nil {
		checkExcludes(&catalog, f.CheckExclude, &walker.report)
	}
	return catalog, walker.err()
}

// CheckCatalog returns a catalog in its normal form, or what is wrong with it.
func (f Flags) CheckCatalog(c Catalog) (Catalog, error) { return f.parseUnseen(encode(c)) }

// Amend applies assignments such as "schedule=@daily" or "keep={last: 3}" to the
// one profile or dataset of a catalog. "key=" removes a key.
func (f Flags) Amend(c Catalog, assignments []string) (Catalog, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(encode(c), &document); err != nil {
		return c, err
	}
	section := document.Content[0].Content[1].Content[0]
	for _, assignment := range assignments {
		key, text, assigns := strings.Cut(assignment, "=")
		if !assigns {
			return c, &Error{Key: printable(assignment), Err: errors.New("is not KEY=VALUE")}
		}
		value, err := assignedValue(key, text)
		if dataset := reflect.TypeFor[Dataset](); text == "" && !slices.Contains(keysOf(dataset), key) {
			_, err = explainUnknown(key, dataset) // a key that is removed never reaches the parser
		}
		if err != nil {
			return c, &Error{Key: printable(key), Err: err}
		}
		var kept []*yaml.Node
		for pair := range slices.Chunk(section.Content, 2) {
			if pair[0].Value != key {
				kept = append(kept, pair...)
			}
		}
		if section.Content = kept; text != "" {
			section.Content = append(section.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
		}
	}
	text, err := yaml.Marshal(&document)
	if err != nil {
		return c, err
	}
	return f.parseUnseen(text)
}

// assignedValue takes text as it is, unless it is a list or a section: the shell
// has eaten the quotes that "@daily" would need in YAML.
func assignedValue(key, text string) (*yaml.Node, error) {
	value := &yaml.Node{Kind: yaml.ScalarNode, Value: text, Style: yaml.DoubleQuotedStyle}
	switch {
	case strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{"):
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return nil, fmt.Errorf(`%w; write a list as ["a", "b"] and a section as {last: 3}`, err)
		}
		return document.Content[0], nil
	case key == "name":
		return nil, errors.New("cannot be changed")
	case key == "paths" && !strings.Contains(text, ","):
		return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{value}}, nil
	default:
		return value, nil
	}
}

func (f Flags) parseUnseen(text []byte) (Catalog, error) {
	checked, err := f.ParseCatalog("", text)
	// The lines are those of a text that nobody has seen.
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
		for _, each := range joined.Unwrap() {
			if problem, ok := errors.AsType[*Error](each); ok {
				problem.Line = 0
			}
		}
	}
	return checked, err
}

// YAML returns the catalog as it would stand in a configuration file.
func (c Catalog) YAML() ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(encode(c), &document); err != nil {
		return nil, err
	}
	restyle(&document)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&document), encoder.Close())
	return out.Bytes(), err
}

// restyle drops JSON's braces and quotes. The encoder puts back the quotes that
// a value needs.
func restyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		restyle(child)
	}
}

func encode[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // the schema's types always encode
	return notForYAML.ReplaceAllFunc(bytes.TrimSpace(out.Bytes()), func(character []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(character)[0])
	})
}

// notForYAML matches what JSON leaves unescaped, and YAML would refuse or take for a line break.
var notForYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)
