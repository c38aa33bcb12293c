// Package lock writes the digests of a manifest's plugins into it. It edits the text in place, since
// writing the parsed tree out again would lose its layout.
package lock

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/wasmsample/wasmsample/internal/source"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

// A Fetcher returns a module. For one in a registry it also returns the digest of its artifact.
type Fetcher func(reference string) (code []byte, artifact string, err error)

// A Pin is what a stage is locked to.
type Pin struct{ Reference, SHA256 string }

// Manifest returns the text with a sha256 for each plugin that is not bundled, and a digest in each
// oci:// reference. Existing pins must still hold, unless update is set, which looks tags up afresh.
func Manifest(path string, text []byte, update bool, fetch Fetcher) (locked []byte, pins []Pin, err error) {
	charset := charsetOf(text)
	if len(text) <= yamldoc.MaxBytes { // a longer text is left as it is, for the parser to refuse
		text, err = charset.NewDecoder().Bytes(text)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	doc := &yamldoc.Source{Path: path, Kind: "manifest"}
	stages, err := lockableStages(doc, text)
	if err != nil {
		return nil, nil, err
	}
	e := newEditor(string(text))
	for _, s := range stages {
		pin, err := s.lock(update, fetch)
		if err != nil {
			return nil, nil, doc.ErrorAt(s.referenceNode, "%.200q: %w", s.Reference, err)
		}
		pins = append(pins, pin)
		e.pin(s, pin)
	}
	edited := []byte(e.result())
	if err := checkEdits(doc, stages, pins, edited); err != nil {
		return nil, nil, err
	}
	locked, err = charset.NewEncoder().Bytes(edited)
	return locked, pins, err
}

// checkEdits reads the edited text back, since YAML has more ways to write a value than the editor knows.
func checkEdits(doc *yamldoc.Source, stages []stage, pins []Pin, edited []byte) error {
	const advice = "this stage is written in a form that cannot be edited; give it `wasm: %s` and `sha256: %s` yourself"
	reread, err := lockableStages(&yamldoc.Source{Path: doc.Path}, edited)
	for i, pin := range pins {
		if err != nil || len(reread) != len(pins) || reread[i].Pin != pin {
			return doc.ErrorAt(stages[i].referenceNode, advice, pin.Reference, pin.SHA256)
		}
	}
	return nil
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

// lock fetches a stage's module, and returns the pin that the stage should have.
func (s stage) lock(update bool, fetch Fetcher) (Pin, error) {
	pin := s.Pin
	withoutDigest, _, hasDigest := strings.Cut(pin.Reference, "@")
	if update {
		pin.SHA256 = ""
		// A reference that has only a digest has no tag to follow.
		if source.IsOCI(withoutDigest) && hasTag(withoutDigest) {
			pin.Reference = withoutDigest
			hasDigest = false
		}
	}
	code, artifact, err := fetch(pin.Reference)
	if err != nil {
		return Pin{}, err
	}
	found := fmt.Sprintf("%x", sha256.Sum256(code))
	if pin.SHA256 != "" && pin.SHA256 != found {
		const mismatch = "the module's sha256 is %s, but the manifest pins %s; --update takes the new one"
		return Pin{}, fmt.Errorf(mismatch, found, pin.SHA256)
	}
	pin.SHA256 = found
	if artifact != "" && !hasDigest {
		if !hasTag(withoutDigest) {
			pin.Reference += ":latest"
		}
		pin.Reference += "@" + artifact
	}
	return pin, nil
}

// hasTag looks only after the last slash, since a colon before that is the registry's port.
func hasTag(reference string) bool {
	name := reference[strings.LastIndexByte(reference, '/')+1:]
	return strings.Contains(name, ":")
}
