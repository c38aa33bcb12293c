package convert

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The files of a checkpoint, as transformers names them.
const (
	configFile          = "config.json"
	generationFile      = "generation_config.json"
	tokenizerFile       = "tokenizer.json"
	tokenizerConfigFile = "tokenizer_config.json"
	templateFile        = "chat_template.jinja"
	weightsFile         = "model.safetensors"
	indexFile           = "model.safetensors.index.json"
)

// Settings picks, from the files of a repository or a folder, those that [NewPlan] reads. It returns
// nil if the files are not a checkpoint. As transformers does, it prefers a single file of weights
// to an index of several.
func Settings(files []string) []string {
	isSingle, isSharded := slices.Contains(files, weightsFile), slices.Contains(files, indexFile)
	if !slices.Contains(files, configFile) || !isSingle && !isSharded {
		return nil
	}
	wanted := []string{configFile, generationFile, tokenizerFile, tokenizerConfigFile, templateFile}
	if !isSingle {
		wanted = append(wanted, indexFile)
	}
	return slices.DeleteFunc(wanted, func(name string) bool { return !slices.Contains(files, name) })
}

func readShardNames(checkpoint fs.FS) ([]string, error) {
	var index struct {
		FileByTensor map[string]string `json:"weight_map"`
	}
	if err := readJSON(checkpoint, indexFile, &index); err != nil {
		return nil, err
	}
	names := slices.Compact(slices.Sorted(maps.Values(index.FileByTensor)))
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !fs.ValidPath(name) }) {
		return nil, fmt.Errorf("%s: weight_map is empty, or names a file outside the checkpoint", indexFile)
	}
	return names, nil
}

// readText undoes what an editor may have done to a file: a byte-order mark, UTF-16 and CRLF.
func readText(checkpoint fs.FS, name string) ([]byte, error) {
	content, err := fs.ReadFile(checkpoint, name)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

func readJSON(checkpoint fs.FS, name string, into any) error {
	text, err := readText(checkpoint, name)
	if err != nil {
		return err
	}
	err = json.Unmarshal(text, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return fmt.Errorf("%s: %s cannot be this %s", name, mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// readOptionalJSON leaves into as it is if there is no such file.
func readOptionalJSON(checkpoint fs.FS, name string, into any) error {
	err := readJSON(checkpoint, name, into)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
