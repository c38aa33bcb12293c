package yamldoc

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/internal/suggest"
)

// An Entry is one key of a map, with its value. Neither is an alias.
type Entry struct{ Key, Value *yaml.Node }

// Entries lists a map in the order written, followed by what its `<<` keys merge in. Errors call
// the map what. Depth is how deeply it is nested within a value, and is 0 for a map of settings.
func (s *Source) Entries(node *yaml.Node, what string, depth int) ([]Entry, error) {
	if err := s.checkLimits(node, depth); err != nil {
		return nil, err
	}
	if node.Kind != yaml.MappingNode {
		return nil, s.ErrorAt(node, "%s must be a map of `key: value` pairs", what)
	}
	entries := make([]Entry, 0, len(node.Content)/2)
	var mergedMaps []*yaml.Node
	lineByKey := make(map[string]int, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := Follow(pair[0]), Follow(pair[1])
		firstLine, repeated := lineByKey[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			return nil, s.ErrorAt(key, "a key must be a word or a number")
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			mergedMaps = append(mergedMaps, value.Content...)
		case key.ShortTag() == "!!merge":
			mergedMaps = append(mergedMaps, value)
		case repeated && depth > 0: // a nested key may be part of a secret
			return nil, s.ErrorAt(key, "a key is already set on line %d", firstLine)
		case repeated:
			return nil, s.ErrorAt(key, "key %.60q is already set on line %d", key.Value, firstLine)
		default:
			entries = append(entries, Entry{key, value})
			lineByKey[key.Value] = key.Line
		}
	}
	for _, merged := range mergedMaps {
		inherited, err := s.Entries(Follow(merged), "what << merges", depth+1)
		if err != nil {
			return nil, err
		}
		for _, entry := range inherited {
			if _, isSet := lineByKey[entry.Key.Value]; !isSet {
				entries = append(entries, entry)
				lineByKey[entry.Key.Value] = entry.Key.Line
			}
		}
	}
	return entries, nil
}

// Fields reads a map that may have only the known keys. A key with no value counts as absent.
func (s *Source) Fields(node *yaml.Node, what string, known ...string) (map[string]*yaml.Node, error) {
	entries, err := s.Entries(node, what, 0)
	if err != nil {
		return nil, err
	}
	fields := map[string]*yaml.Node{}
	for _, entry := range entries {
		if !slices.Contains(known, entry.Key.Value) {
			return nil, s.unknownKey(entry.Key, known)
		}
		if !isNull(entry.Value) {
			fields[entry.Key.Value] = entry.Value
		}
	}
	return fields, nil
}

func (s *Source) unknownKey(key *yaml.Node, known []string) error {
	name, _, lacksSpace := strings.Cut(key.Value, ":")
	if lacksSpace { // what follows the colon may be a secret
		return s.ErrorAt(key, "%.60q needs a space after its colon", name)
	}
	return s.ErrorAt(key, "%s", suggest.Unknown("key", name, known))
}

// Locate returns the key that a path of keys leads to. If part of the path is missing, it returns
// the last key before that part, or else the node itself.
func Locate(node *yaml.Node, path []string) *yaml.Node {
	found := node
	for _, name := range path {
		entry, ok := lookUp(node, name)
		if !ok {
			break
		}
		found = entry.Key
		node = entry.Value
	}
	return found
}

// lookUp finds a key that is written in a map itself, and not merged into it.
func lookUp(node *yaml.Node, name string) (Entry, bool) {
	if node.Kind != yaml.MappingNode {
		return Entry{}, false
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Value == name {
			return Entry{pair[0], Follow(pair[1])}, true
		}
	}
	return Entry{}, false
}
