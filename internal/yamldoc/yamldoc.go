// Package yamldoc reads a YAML or JSON file within limits, and keeps the lines that errors need.
package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

const (
	// MaxBytes bounds a file.
	MaxBytes = 8 << 20
	// maxValues bounds it after its aliases are expanded.
	maxValues = 2_000_000
)

// A Source is one file.
type Source struct {
	Path   string
	Kind   string // what messages call it, such as "manifest"
	values int
}

// ErrorAt returns an error that starts with the file and the node's line.
func (s *Source) ErrorAt(node *yaml.Node, format string, args ...any) error {
	return &Error{s.Path, node.Line, fmt.Errorf(format, args...)}
}

// An Error is about one line of a file.
type Error struct {
	Path  string
	Line  int
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Cause) }
func (e *Error) Unwrap() error { return e.Cause }

var (
	yamlPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	oddBlank   = regexp.MustCompile(`[\t\p{Cf}]|[^\P{Zs} ]`)
	jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\.`)
)

// Root parses the one document in text.
func (s *Source) Root(text []byte) (*yaml.Node, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("%s: it is over the limit of %d MiB", s.Path, MaxBytes>>20)
	}
	if json.Valid(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		text = jsonAsYAML(text)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fmt.Errorf("%s: the %s is empty", s.Path, s.Kind)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, s.syntaxError(text, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, s.ErrorAt(&document, "a second document starts here, but a %s is one", s.Kind)
		default:
			root = document.Content[0]
		}
	}
}

// syntaxError never quotes the text, which may hold a secret. It does name a tab, or a space that only looks like one.
func (s *Source) syntaxError(text []byte, err error) error {
	place, cause := s.Path, yamlPrefix.ReplaceAllString(err.Error(), "")
	if strings.Contains(cause, "anchor '") {
		cause = "a value that starts with * names no anchor; if it is a text, put it in quotes"
	}
	if match := yamlPrefix.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		place += ":" + match[1]
		cause += ", on or after that line"
		lines := strings.Split(string(text), "\n")
		if line, _ := strconv.Atoi(match[1]); 0 < line && line <= len(lines) {
			if blank := oddBlank.FindString(lines[line-1]); blank != "" {
				cause += fmt.Sprintf(", which has a %+q", blank)
			}
		}
	}
	return fmt.Errorf("%s: not valid YAML or JSON: %s", place, cause)
}

// jsonAsYAML rewrites the two things that JSON allows and YAML does not: tabs for indentation,
// and a character escaped as a surrogate pair. Lines stay where they are.
func jsonAsYAML(text []byte) []byte {
	return jsonEscape.ReplaceAllFunc(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
		var character string
		if string(escape) == `\/` {
			return escape[1:]
		}
		if len(escape) > len(`\uXXXX`) && json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &character) == nil {
			return fmt.Appendf(nil, `\U%08X`, []rune(character)[0])
		}
		return escape
	})
}

// Follow resolves an alias.
func Follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// An Entry is one key of a map, with its value.
type Entry struct{ Key, Value *yaml.Node }

// Entries lists a map in the order written, followed by what its `<<` keys merge in.
func (s *Source) Entries(node *yaml.Node, what string, depth int) ([]Entry, error) {
	if err := s.spend(node, depth); err != nil {
		return nil, err
	}
	if node.Kind != yaml.MappingNode {
		return nil, s.ErrorAt(node, "%s must be a map of `key: value` pairs", what)
	}
	var list []Entry
	var merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := Follow(pair[0]), Follow(pair[1])
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return nil, s.ErrorAt(key, "a key must be a word or a number")
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case repeated && depth > 0: // it may be part of a secret
			return nil, s.ErrorAt(key, "a key is already set on line %d", first)
		case repeated:
			return nil, s.ErrorAt(key, "key %.60q is already set on line %d", key.Value, first)
		default:
			list, lines[key.Value] = append(list, Entry{key, value}), key.Line
		}
	}
	for _, other := range merged {
		more, err := s.Entries(Follow(other), "what << merges", depth+1)
		if err != nil {
			return nil, err
		}
		for _, e := range more {
			if _, set := lines[e.Key.Value]; !set {
				list, lines[e.Key.Value] = append(list, e), e.Key.Line
			}
		}
	}
	return list, nil
}

// Fields reads a map that may have only the known keys. A key with no value counts as absent.
func (s *Source) Fields(node *yaml.Node, what string, known ...string) (map[string]*yaml.Node, error) {
	list, err := s.Entries(node, what, 0)
	fields := map[string]*yaml.Node{}
	for _, e := range list {
		if !slices.Contains(known, e.Key.Value) {
			name, _, lacksSpace := strings.Cut(e.Key.Value, ":")
			if lacksSpace { // the rest may be a secret
				return nil, s.ErrorAt(e.Key, "%.60q needs a space after its colon", name)
			}
			return nil, s.ErrorAt(e.Key, "%s", suggest.Unknown("key", name, known))
		}
		if !isNull(e.Value) {
			fields[e.Key.Value] = e.Value
		}
	}
	return fields, err
}

func (s *Source) spend(node *yaml.Node, depth int) error {
	if depth > params.MaxDepth {
		return s.ErrorAt(node, "values are nested more than %d deep", params.MaxDepth)
	}
	s.values += 1 + len(node.Content)
	if s.values > maxValues {
		return s.ErrorAt(node, "the %s expands to more than %d values", s.Kind, maxValues)
	}
	return nil
}

// Value converts a node to the types that JSON decodes to.
func (s *Source) Value(node *yaml.Node, depth int) (any, error) {
	switch node.Kind {
	case yaml.MappingNode:
		list, err := s.Entries(node, "", depth)
		object := make(map[string]any, len(list))
		for _, e := range list {
			object[e.Key.Value], err = s.Value(e.Value, depth+1)
			if err != nil {
				break
			}
		}
		return object, err
	case yaml.SequenceNode:
		list, err := make([]any, len(node.Content)), s.spend(node, depth)
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = s.Value(Follow(node.Content[i]), depth+1)
		}
		return list, err
	}
	return s.scalar(node)
}

func (s *Source) scalar(node *yaml.Node) (value any, err error) {
	switch tag := node.ShortTag(); {
	case tag == "!!str" && node.Style == 0 && (node.Value == "-Infinity" || strings.EqualFold(node.Value, "-inf")):
		return strconv.ParseFloat(node.Value, 64) // as Python and people write a ban
	case tag == "!!int" || tag == "!!float":
		// Tried first so that 040 is forty, as in YAML 1.2, and not octal.
		if number, err := strconv.ParseFloat(node.Value, 64); err == nil {
			return number, nil
		}
	case tag != "!!bool" && tag != "!!null":
		return node.Value, nil
	}
	if err := node.Decode(&value); err != nil {
		return nil, s.ErrorAt(node, "the value is not a valid %s", node.ShortTag())
	}
	return value, nil
}

// JSON writes a node with its keys in their order, and its numbers with all their digits.
func (s *Source) JSON(node *yaml.Node) (string, error) {
	var text strings.Builder
	err := s.writeJSON(&text, node, 0)
	return text.String(), err
}

func (s *Source) writeJSON(text *strings.Builder, node *yaml.Node, depth int) (err error) {
	var entries []Entry
	brackets := "{}"
	switch node.Kind {
	case yaml.MappingNode:
		entries, err = s.Entries(node, "", depth)
	case yaml.SequenceNode:
		brackets, err = "[]", s.spend(node, depth)
		for _, item := range node.Content {
			entries = append(entries, Entry{Value: Follow(item)})
		}
	default:
		value, err := s.scalar(node)
		if _, isNumber := value.(float64); isNumber && json.Valid([]byte(node.Value)) {
			text.WriteString(node.Value)
		} else if isNumber && node.ShortTag() == "!!str" {
			text.WriteString(params.JSON(node.Value))
		} else {
			text.WriteString(params.JSON(value))
		}
		return err
	}
	text.WriteByte(brackets[0])
	for i := 0; i < len(entries) && err == nil; i++ {
		if i > 0 {
			text.WriteByte(',')
		}
		if key := entries[i].Key; key != nil {
			text.WriteString(params.JSON(key.Value) + ":")
		}
		err = s.writeJSON(text, entries[i].Value, depth+1)
	}
	text.WriteByte(brackets[1])
	return err
}

// Text reads a value that must be one word or line.
func (s *Source) Text(node *yaml.Node, what string) (string, error) {
	if node.Kind != yaml.ScalarNode || node.Value == "" {
		return "", s.ErrorAt(node, "%s must be a single value", what)
	}
	return node.Value, nil
}

// Locate returns the key that a path of keys leads to, or the last one that it can reach.
func Locate(node *yaml.Node, path []string) *yaml.Node {
	found := node
	for _, name := range path {
		if node.Kind != yaml.MappingNode {
			break
		}
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == name {
				found, node = pair[0], Follow(pair[1])
				break
			}
		}
	}
	return found
}
