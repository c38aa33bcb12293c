package convert

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

// llama.cpp's kinds of token.
const (
	normalToken      = 1
	controlToken     = 3
	userDefinedToken = 4
	unusedToken      = 5
)

const maxVocabSize = 1 << 22

type tokenizer struct {
	Normalizer    any  `json:"normalizer"`
	PreTokenizer  step `json:"pre_tokenizer"`
	PostProcessor step `json:"post_processor"`
	AddedTokens   []struct {
		ID      uint32 `json:"id"`
		Content string `json:"content"`
		Special bool   `json:"special"`
	} `json:"added_tokens"`
	Model struct {
		Vocab  any   `json:"vocab"`
		Merges []any `json:"merges"` // each "a b" or ["a", "b"]
	} `json:"model"`
}

type step struct {
	Type             string `json:"type"`
	PrefixSpace      bool   `json:"add_prefix_space"`
	IndividualDigits bool   `json:"individual_digits"`
	UseRegex         *bool  `json:"use_regex"`
	Steps            []step `json:"pretokenizers"`
}

// llamaName returns llama.cpp's name for a way of splitting text before BPE, or "".
func (s step) llamaName() string {
	switch {
	case s.Type == "ByteLevel" && !s.PrefixSpace && (s.UseRegex == nil || *s.UseRegex):
		return "gpt-2"
	case len(s.Steps) == 2 && s.Steps[0].IndividualDigits && s.Steps[1].llamaName() == "gpt-2":
		return "smollm"
	}
	return ""
}

func tokenizerMetadata(checkpoint fs.FS, c config) (gguf.Metadata, error) {
	var t tokenizer
	if err := readJSON(checkpoint, "tokenizer.json", &t); errors.Is(err, fs.ErrNotExist) {
		return nil, unsupported("there is no tokenizer.json")
	} else if err != nil {
		return nil, err
	}
	_, hasVocab := t.Model.Vocab.(map[string]any)
	addsNothing := t.PostProcessor.Type == "" || t.PostProcessor.Type == "ByteLevel"
	if t.PreTokenizer.llamaName() == "" || t.Normalizer != nil || !addsNothing || !hasVocab || t.Model.Merges == nil {
		return nil, unsupported("tokenizer.json: only the tokenizers of GPT-2 and SmolLM can be converted")
	}
	if c.VocabSize > maxVocabSize {
		return nil, fmt.Errorf("config.json: vocab_size is over the limit of %d", maxVocabSize)
	}
	metadata, err := t.metadata(c, t.PreTokenizer.llamaName())
	template, templateErr := chatTemplate(checkpoint)
	if template != "" {
		metadata["tokenizer.chat_template"] = template
	}
	return metadata, cmp.Or(err, templateErr)
}

// WriteVocab writes a GGUF file with only a byte-level BPE tokenizer, for benchmarks. The caller
// vouches for its size, its end of text, and llama.cpp's name for how it splits text.
func WriteVocab(w io.Writer, checkpoint fs.FS, size int, end float64, splitter string) error {
	var t tokenizer
	if err := readJSON(checkpoint, "tokenizer.json", &t); err != nil {
		return err
	}
	metadata, err := t.metadata(config{VocabSize: uint32(size), EOS: end}, splitter)
	metadata["general.architecture"] = "llama"
	return cmp.Or(err, gguf.Write(w, metadata, nil))
}

func (t *tokenizer) metadata(c config, splitter string) (gguf.Metadata, error) {
	vocab, _ := t.Model.Vocab.(map[string]any)
	texts, kinds := make([]string, c.VocabSize), slices.Repeat([]int32{unusedToken}, int(c.VocabSize))
	for id := range texts {
		texts[id] = fmt.Sprintf("[PAD%d]", id)
	}
	var err error
	set := func(id float64, text string, kind int32) {
		if id < 0 || id >= float64(c.VocabSize) {
			err = fmt.Errorf("tokenizer.json: token %v is beyond vocab_size in config.json", id)
			return
		}
		texts[int(id)], kinds[int(id)] = text, kind
	}
	for text, value := range vocab {
		id, _ := value.(float64)
		set(id, text, normalToken)
	}
	for _, added := range t.AddedTokens {
		set(float64(added.ID), added.Content, map[bool]int32{true: controlToken, false: userDefinedToken}[added.Special])
	}
	merges := make([]string, len(t.Model.Merges))
	for i, merge := range t.Model.Merges {
		if pair, ok := merge.([]any); ok {
			merges[i] = strings.TrimSuffix(fmt.Sprintln(pair...), "\n")
		} else {
			merges[i] = fmt.Sprint(merge)
		}
	}

	metadata := gguf.Metadata{
		"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": splitter, "tokenizer.ggml.add_bos_token": false,
		"tokenizer.ggml.tokens": texts, "tokenizer.ggml.token_type": kinds, "tokenizer.ggml.merges": merges,
	}
	for name, value := range map[string]any{"bos": c.BOS, "eos": c.EOS} {
		if list, ok := value.([]any); ok && len(list) > 0 {
			value = list[0]
		}
		if id, ok := value.(float64); ok {
			metadata["tokenizer.ggml."+name+"_token_id"] = uint32(id)
		}
	}
	return metadata, err
}

func chatTemplate(checkpoint fs.FS) (string, error) {
	if text, err := fs.ReadFile(checkpoint, "chat_template.jinja"); !errors.Is(err, fs.ErrNotExist) {
		return string(text), err
	}
	var settings struct {
		Template string `json:"chat_template"`
	}
	if err := readJSON(checkpoint, "tokenizer_config.json", &settings); !errors.Is(err, fs.ErrNotExist) {
		return settings.Template, err
	}
	return "", nil
}
