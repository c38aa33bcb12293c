package yamldoc

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/internal/params"
)

// Text reads a value that must be one word or line. Its error calls the value what.
func (s *Source) Text(node *yaml.Node, what string) (string, error) {
	if node.Kind != yaml.ScalarNode || node.Value == "" {
		return "", s.ErrorAt(node, "%s must be a single value", what)
	}
	return node.Value, nil
}

// Value converts a node to the types that JSON decodes to, except that an integer which is not in
// plain decimal, such as 0x10, stays an integer. Depth is as for [Source.Entries].
func (s *Source) Value(node *yaml.Node, depth int) (any, error) {
	switch node.Kind {
	case yaml.MappingNode:
		return s.object(node, depth)
	case yaml.SequenceNode:
		return s.list(node, depth)
	}
	return s.scalar(node)
}

func (s *Source) object(node *yaml.Node, depth int) (map[string]any, error) {
	entries, err := s.Entries(node, "", depth)
	if err != nil {
		return nil, err
	}
	object := make(map[string]any, len(entries))
	for _, entry := range entries {
		value, err := s.Value(entry.Value, depth+1)
		if err != nil {
			return nil, err
		}
		object[entry.Key.Value] = value
	}
	return object, nil
}

func (s *Source) list(node *yaml.Node, depth int) ([]any, error) {
	if err := s.checkLimits(node, depth); err != nil {
		return nil, err
	}
	list := make([]any, len(node.Content))
	for i, item := range node.Content {
		value, err := s.Value(Follow(item), depth+1)
		if err != nil {
			return nil, err
		}
		list[i] = value
	}
	return list, nil
}

func (s *Source) scalar(node *yaml.Node) (any, error) {
	if isMinusInfinity(node) {
		return strconv.ParseFloat(node.Value, 64)
	}
	switch node.ShortTag() {
	case "!!int", "!!float":
		// This is tried first so that 040 is forty, as in YAML 1.2, and not octal.
		if number, err := strconv.ParseFloat(node.Value, 64); err == nil {
			return number, nil
		}
		return s.decode(node)
	case "!!bool", "!!null":
		return s.decode(node)
	}
	return node.Value, nil
}

// isMinusInfinity reports whether a node is an unquoted -inf or -Infinity. YAML takes those for
// texts, but they are how Python and people write a ban.
func isMinusInfinity(node *yaml.Node) bool {
	isUnquotedText := node.ShortTag() == "!!str" && node.Style == 0
	return isUnquotedText && (node.Value == "-Infinity" || strings.EqualFold(node.Value, "-inf"))
}

func (s *Source) decode(node *yaml.Node) (any, error) {
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, s.ErrorAt(node, "the value is not a valid %s", node.ShortTag())
	}
	return value, nil
}

// JSON writes a node with its keys in their order, and its numbers with all their digits.
func (s *Source) JSON(node *yaml.Node) (string, error) {
	var text strings.Builder
	if err := s.writeJSON(&text, node, 0); err != nil {
		return "", err
	}
	return text.String(), nil
}

func (s *Source) writeJSON(text *strings.Builder, node *yaml.Node, depth int) error {
	switch node.Kind {
	case yaml.MappingNode:
		return s.writeObject(text, node, depth)
	case yaml.SequenceNode:
		return s.writeList(text, node, depth)
	}
	return s.writeScalar(text, node)
}

func (s *Source) writeObject(text *strings.Builder, node *yaml.Node, depth int) error {
	entries, err := s.Entries(node, "", depth)
	if err != nil {
		return err
	}
	text.WriteByte('{')
	for i, entry := range entries {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(params.JSON(entry.Key.Value) + ":")
		if err := s.writeJSON(text, entry.Value, depth+1); err != nil {
			return err
		}
	}
	text.WriteByte('}')
	return nil
}

func (s *Source) writeList(text *strings.Builder, node *yaml.Node, depth int) error {
	if err := s.checkLimits(node, depth); err != nil {
		return err
	}
	text.WriteByte('[')
	for i, item := range node.Content {
		if i > 0 {
			text.WriteByte(',')
		}
		if err := s.writeJSON(text, Follow(item), depth+1); err != nil {
			return err
		}
	}
	text.WriteByte(']')
	return nil
}

func (s *Source) writeScalar(text *strings.Builder, node *yaml.Node) error {
	value, err := s.scalar(node)
	if err != nil {
		return err
	}
	number, isNumber := value.(float64)
	switch {
	case isNumber && math.IsNaN(number):
		return s.ErrorAt(node, "the value is NaN, which JSON cannot hold")
	case isNumber && json.Valid([]byte(node.Value)):
		text.WriteString(node.Value)
	case isMinusInfinity(node): // JSON has no bans, so here it is the text that YAML says it is
		text.WriteString(params.JSON(node.Value))
	default:
		text.WriteString(params.JSON(value))
	}
	return nil
}
