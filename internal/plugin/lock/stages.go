package lock

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/internal/source"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

// A stage is a plugin's present pin, and the place of that pin in the text.
type stage struct {
	Pin
	// mapNode is the map in which the wasm key is written, which may be one that the stage merges in.
	mapNode                *yaml.Node
	keyNode, referenceNode *yaml.Node // the wasm key and its value
	sha256Node             *yaml.Node // nil if there is none
}

// lockableStages lists the stages whose plugins are not bundled.
func lockableStages(doc *yamldoc.Source, text []byte) ([]stage, error) {
	root, err := doc.Root(text)
	if err != nil {
		return nil, err
	}
	top, err := entriesByKey(doc, root, "a manifest")
	if err != nil {
		return nil, err
	}
	list := top["stages"].Value
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil, doc.ErrorAt(root, "it is not a manifest, since it has no list of stages")
	}
	parents := map[*yaml.Node]*yaml.Node{}
	findParentsOfWasmKeys(root, parents)
	var stages []stage
	for _, item := range list.Content {
		fields, err := entriesByKey(doc, yamldoc.Follow(item), "a stage")
		if err != nil {
			return nil, err
		}
		wasm, isPlugin := fields["wasm"]
		if !isPlugin || source.IsBundled(wasm.Value.Value) {
			continue
		}
		s := stage{
			Pin:           Pin{Reference: wasm.Value.Value},
			mapNode:       parents[wasm.Key],
			keyNode:       wasm.Key,
			referenceNode: wasm.Value,
			sha256Node:    fields["sha256"].Value,
		}
		if s.sha256Node != nil {
			s.SHA256 = strings.ToLower(s.sha256Node.Value)
		}
		stages = append(stages, s)
	}
	return stages, nil
}

func entriesByKey(doc *yamldoc.Source, node *yaml.Node, what string) (map[string]yamldoc.Entry, error) {
	entries, err := doc.Entries(node, what, 0)
	if err != nil {
		return nil, err
	}
	byKey := map[string]yamldoc.Entry{}
	for _, entry := range entries {
		byKey[entry.Key.Value] = entry
	}
	return byKey, nil
}

func findParentsOfWasmKeys(node *yaml.Node, parents map[*yaml.Node]*yaml.Node) {
	for _, child := range node.Content {
		if child.Value == "wasm" {
			parents[child] = node
		}
		findParentsOfWasmKeys(child, parents)
	}
}
