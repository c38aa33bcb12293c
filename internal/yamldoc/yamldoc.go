// Package yamldoc reads a YAML or JSON file within limits, and keeps the lines that errors need.
package yamldoc

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/internal/params"
)

const (
	// MaxBytes bounds the size of a file.
	MaxBytes = 8 << 20

	// Aliases let a small file stand for a huge one, so what is read from it has limits of its own.
	maxValues    = 2_000_000
	maxTextBytes = 4 * MaxBytes
)

// A Source is one file. Everything that is read through it counts towards the same limits.
type Source struct {
	Path string
	Kind string // what messages call the file, such as "manifest"

	valuesRead, textBytesRead int
}

// An Error is about one line of a file.
type Error struct {
	Path  string
	Line  int
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Cause) }
func (e *Error) Unwrap() error { return e.Cause }

// ErrorAt returns an [*Error] for the node's line.
func (s *Source) ErrorAt(node *yaml.Node, format string, args ...any) error {
	return &Error{Path: s.Path, Line: node.Line, Cause: fmt.Errorf(format, args...)}
}

// Follow returns the node that an alias stands for, and any other node as it is.
func Follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// checkLimits counts a map or a list that is about to be read, and fails once a limit is passed.
func (s *Source) checkLimits(node *yaml.Node, depth int) error {
	if depth > params.MaxDepth {
		return s.ErrorAt(node, "values are nested more than %d deep", params.MaxDepth)
	}
	s.valuesRead += 1 + len(node.Content)
	if s.valuesRead > maxValues {
		return s.ErrorAt(node, "the %s expands to more than %d values", s.Kind, maxValues)
	}
	for _, child := range node.Content {
		s.textBytesRead += len(Follow(child).Value)
		if s.textBytesRead > maxTextBytes {
			return s.ErrorAt(node, "the %s expands to more than %d MiB of text", s.Kind, maxTextBytes>>20)
		}
	}
	return nil
}
