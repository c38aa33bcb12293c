// Package lock writes the digests of a manifest's plugins into it. It edits the text in place, since
// writing the parsed tree out again would lose its layout.
package lock

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/wasmsample/wasmsample/internal/source"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

// A Fetcher returns a module. For one in a registry it also returns the digest of its artifact.
type Fetcher func(reference string) (code []byte, artifact string, err error)

// A Pin is what a stage is locked to.
type Pin struct{ Reference, SHA256 string }

// A stage is a plugin's place in the text.
type stage struct {
	Pin
	holder, key, reference *yaml.Node // the map in which its wasm key stands, that key, and its value
	sha256                 *yaml.Node // nil if there is none
}

// Manifest returns the text with a sha256 for each plugin that is not bundled, and a digest in each
// oci:// reference. Pins that are there must hold, unless update is set, which looks tags up afresh.
func Manifest(path string, text []byte, update bool, fetch Fetcher) (locked []byte, pins []Pin, err error) {
	charset := charsetOf(text)
	if len(text) <= yamldoc.MaxBytes { // or else the parser refuses it
		text, err = charset.NewDecoder().Bytes(text)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	doc := &yamldoc.Source{Path: path, Kind: "manifest"}
	stages, err := plugins(doc, text)
	if err != nil {
		return nil, nil, err
	}
	e := newEditor(string(text))
	for _, s := range stages {
		pin, err := s.lock(update, fetch)
		if err != nil {
			return nil, nil, doc.ErrorAt(s.reference, "%.200q: %w", s.Reference, err)
		}
		pins = append(pins, pin)
		e.pin(s, pin)
	}
	// YAML has many ways to write a value, so the edits are believed only once they are read back.
	text = []byte(e.result())
	edited, err := plugins(&yamldoc.Source{Path: path}, text)
	for i, pin := range pins {
		if err != nil || len(edited) != len(pins) || edited[i].Pin != pin {
			return nil, nil, doc.ErrorAt(stages[i].reference, "this stage is written in a form that cannot be edited; give it `wasm: %s` and `sha256: %s` yourself", pin.Reference, pin.SHA256)
		}
	}
	locked, err = charset.NewEncoder().Bytes(text)
	return locked, pins, err
}

func charsetOf(text []byte) encoding.Encoding {
	for mark, charset := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": unicode.UTF8BOM,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if bytes.HasPrefix(text, []byte(mark)) {
			return charset
		}
	}
	return encoding.Nop
}

func (s stage) lock(update bool, fetch Fetcher) (Pin, error) {
	pin := s.Pin
	tagged, _, hasDigest := strings.Cut(pin.Reference, "@")
	if update {
		// A reference that has only a digest has no tag to follow.
		pin.SHA256 = ""
		if source.IsOCI(tagged) && strings.Contains(tagged[strings.LastIndexByte(tagged, '/'):], ":") {
			pin.Reference, hasDigest = tagged, false
		}
	}
	code, artifact, err := fetch(pin.Reference)
	if err != nil {
		return pin, err
	}
	found := fmt.Sprintf("%x", sha256.Sum256(code))
	if pin.SHA256 != "" && pin.SHA256 != found {
		return pin, fmt.Errorf("the module's sha256 is %s, but the manifest pins %s; --update takes the new one", found, pin.SHA256)
	}
	pin.SHA256 = found
	if artifact != "" && !hasDigest {
		if !strings.Contains(tagged[strings.LastIndexByte(tagged, '/'):], ":") {
			pin.Reference += ":latest"
		}
		pin.Reference += "@" + artifact
	}
	return pin, nil
}

// plugins lists the stages that can be locked.
func plugins(doc *yamldoc.Source, text []byte) (stages []stage, err error) {
	root, err := doc.Root(text)
	if err != nil {
		return nil, err
	}
	top, err := entries(doc, root, "a manifest")
	if err != nil {
		return nil, err
	}
	list := top["stages"].Value
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil, doc.ErrorAt(root, "it is not a manifest, since it has no list of stages")
	}
	holders := map[*yaml.Node]*yaml.Node{}
	noteHolders(root, holders)
	for _, item := range list.Content {
		fields, err := entries(doc, yamldoc.Follow(item), "a stage")
		if err != nil {
			return nil, err
		}
		if wasm := fields["wasm"]; wasm.Value != nil && !source.IsBundled(wasm.Value.Value) {
			s := stage{Pin{Reference: wasm.Value.Value}, holders[wasm.Key], wasm.Key, wasm.Value, fields["sha256"].Value}
			if s.sha256 != nil {
				s.SHA256 = strings.ToLower(s.sha256.Value)
			}
			stages = append(stages, s)
		}
	}
	return stages, nil
}

func entries(doc *yamldoc.Source, node *yaml.Node, what string) (map[string]yamldoc.Entry, error) {
	list, err := doc.Entries(node, what, 0)
	byKey := map[string]yamldoc.Entry{}
	for _, e := range list {
		byKey[e.Key.Value] = e
	}
	return byKey, err
}

func noteHolders(node *yaml.Node, holders map[*yaml.Node]*yaml.Node) {
	for _, child := range node.Content {
		if child.Value == "wasm" {
			holders[child] = node
		}
		noteHolders(child, holders)
	}
}
