package preset

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

// Read imports a preset, and tells its format from its content. If from is one of [Sources], the settings
// are applied as that program would. The path names the file in messages.
//
// With an error that wraps [ErrNotAPreset], Read returns the content, which may be a manifest.
func Read(path string, r io.Reader, from string) (preset *Preset, content []byte, err error) {
	buffered := bufio.NewReader(r)
	start, err := buffered.Peek(len(gguf.Magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	if string(start) == gguf.Magic {
		preset, err = importGGUF(path, buffered, findSource(from))
	} else {
		content, err = readText(path, buffered)
		if err != nil {
			return nil, nil, err
		}
		preset, err = importText(path, content, findSource(from))
	}
	if err != nil {
		return nil, content, err
	}
	preset.Spec.Path = path
	return preset, content, nil
}

func readText(path string, r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, yamldoc.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(content) > yamldoc.MaxBytes {
		return nil, fmt.Errorf("%s: it is over the limit of %d MiB", path, yamldoc.MaxBytes>>20)
	}
	return content, nil
}

func importGGUF(path string, r io.Reader, from *source) (*Preset, error) {
	s, err := readGGUF(path, r)
	if err != nil {
		return nil, err
	}
	b := newBuilder(s, cmp.Or(from, &llamaCpp))
	b.Title = "a GGUF model's settings, as " + b.source.title + " applies them"
	if len(s.order) == 0 {
		b.Notes = append(b.Notes, path+" recommends no settings, so these are the defaults")
	}
	return b.build()
}

func readGGUF(path string, r io.Reader) (*settings, error) {
	const prefix = "general.sampling."
	found, err := gguf.ReadMetadata(r, prefix)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s := new(settings)
	for _, key := range slices.Sorted(maps.Keys(found)) {
		s.set(key, placeIn(path, prefix+key), found[key])
	}
	return s, nil
}

func importText(path string, content []byte, from *source) (*Preset, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	if modelfileStart.MatchString(text) {
		s, err := parseModelfile(path, text)
		if err != nil {
			return nil, err
		}
		return newBuilder(s, cmp.Or(from, &ollama)).build()
	}
	isJSON := jsonStart.Match(decoded)
	if isJSON && !bytes.Contains(decoded, []byte("stages")) {
		// YAML would take a comment in JSON as part of the next key, and lose that setting.
		if err := checkJSON(path, decoded); err != nil {
			return nil, err
		}
	}
	s, err := parseMap(path, decoded)
	if err != nil {
		return nil, err
	}
	if isSillyTavern(s) {
		return newSillyTavernBuilder(s, from).build()
	}
	if from == nil {
		from, err = detect(path, s, isJSON)
		if err != nil {
			return nil, err
		}
	}
	return newBuilder(s, from).build()
}

var (
	jsonStart     = regexp.MustCompile(`^\s*(//|\{\s*["/])`)
	trailingComma = regexp.MustCompile(`,(\s*[]}])`)
)

// checkJSON returns the first syntax error, with its line. It allows a trailing comma, which loses no setting.
func checkJSON(path string, text []byte) error {
	text = trailingComma.ReplaceAll(text, []byte(" $1"))
	err := json.Unmarshal(text, new(json.RawMessage))
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:max(0, bad.Offset-1)], []byte("\n"))
		return fmt.Errorf("%s:%d: not valid JSON: %w", path, line, bad)
	}
	return nil
}

// A notAPresetError matches [ErrNotAPreset], but keeps the message of its cause.
type notAPresetError struct{ error }

func (notAPresetError) Is(target error) bool { return target == ErrNotAPreset }

func isManifestKey(e yamldoc.Entry) bool {
	return strings.EqualFold(e.Key.Value, "stages") || e.Key.Value == "version" && e.Value.Value == "1"
}

func parseMap(path string, text []byte) (*settings, error) {
	doc := &yamldoc.Source{Path: path, Kind: "preset"}
	root, err := doc.Root(text)
	if err != nil {
		return nil, notAPresetError{err}
	}
	entries, err := doc.Entries(root, "a preset", 0)
	if err != nil {
		return nil, notAPresetError{err}
	}
	if slices.ContainsFunc(entries, isManifestKey) {
		return nil, notAPresetError{fmt.Errorf("%s: it is a manifest already", path)}
	}
	s := new(settings)
	for _, e := range entries {
		value, err := doc.Value(e.Value, 0)
		if err != nil {
			return nil, err
		}
		if _, isNumber := value.(float64); isNumber && keyOf(strings.ToLower(e.Key.Value)) == "seed" {
			value = strings.TrimSuffix(e.Value.Value, ".0") // a float64 would lose digits
		}
		place := placeIn(fmt.Sprintf("%s:%d", path, e.Key.Line), e.Key.Value)
		if err := s.add(e.Key.Value, place, value); err != nil {
			return nil, err
		}
	}
	return s, nil
}
