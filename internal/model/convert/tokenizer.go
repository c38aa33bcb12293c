package convert

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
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
	Normalizer    any           `json:"normalizer"`
	PreTokenizer  step          `json:"pre_tokenizer"`
	PostProcessor postProcessor `json:"post_processor"`
	AddedTokens   []struct {
		ID      uint32 `json:"id"`
		Content string `json:"content"`
		Special bool   `json:"special"`
	} `json:"added_tokens"`
	Model struct {
		Vocab        any   `json:"vocab"`
		Merges       []any `json:"merges"` // each "a b" or ["a", "b"]
		IgnoreMerges bool  `json:"ignore_merges"`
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

func tokenizerMetadata(checkpoint fs.FS, c config, g generation) (gguf.Metadata, error) {
	var t tokenizer
	if err := readJSON(checkpoint, tokenizerFile, &t); errors.Is(err, fs.ErrNotExist) {
		return nil, unsupported("there is no %s", tokenizerFile)
	} else if err != nil {
		return nil, err
	}
	_, hasVocab := t.Model.Vocab.(map[string]any)
	if t.PreTokenizer.llamaName() == "" || t.Normalizer != nil || !hasVocab || t.Model.Merges == nil || t.Model.IgnoreMerges {
		return nil, unsupported("%s: only the tokenizers of GPT-2 and SmolLM can be converted", tokenizerFile)
	}
	if c.VocabSize > maxVocabSize {
		return nil, fmt.Errorf("%s: vocab_size is over the limit of %d", configFile, maxVocabSize)
	}
	metadata, err := t.metadata(c, t.PreTokenizer.llamaName())
	if err != nil {
		return nil, err
	}
	var named tokenizerConfig
	if err := readOptionalJSON(checkpoint, tokenizerConfigFile, &named); err != nil {
		return nil, err
	}
	marked, err := markers(metadata["tokenizer.ggml.tokens"].([]string), t.PostProcessor, named, c, g)
	if err != nil {
		return nil, err
	}
	maps.Copy(metadata, marked)
	template, err := named.chatTemplate(checkpoint)
	if template != "" {
		metadata["tokenizer.chat_template"] = template
	}
	return metadata, err
}

// WriteVocab writes a GGUF file with only a byte-level BPE tokenizer, for benchmarks. The caller
// vouches for its size, its end of text, and llama.cpp's name for how it splits text.
func WriteVocab(w io.Writer, checkpoint fs.FS, size int, end uint32, splitter string) error {
	var t tokenizer
	if err := readJSON(checkpoint, tokenizerFile, &t); err != nil {
		return err
	}
	metadata, err := t.metadata(config{VocabSize: uint32(size)}, splitter)
	if err != nil {
		return err
	}
	metadata["general.architecture"], metadata["tokenizer.ggml.eos_token_id"], metadata["tokenizer.ggml.add_bos_token"] = "llama", end, false
	return gguf.Write(w, metadata, nil)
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

	return gguf.Metadata{
		"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": splitter,
		"tokenizer.ggml.tokens": texts, "tokenizer.ggml.token_type": kinds, "tokenizer.ggml.merges": merges,
	}, err
}
