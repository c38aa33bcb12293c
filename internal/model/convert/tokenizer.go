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
	PreTokenizer  preTokenizer  `json:"pre_tokenizer"`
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

// A preTokenizer splits text before BPE.
type preTokenizer struct {
	Type             string         `json:"type"`
	PrefixSpace      bool           `json:"add_prefix_space"`
	IndividualDigits bool           `json:"individual_digits"`
	UseRegex         *bool          `json:"use_regex"`
	Steps            []preTokenizer `json:"pretokenizers"`
}

// llamaName returns llama.cpp's name for the pre-tokenizer, or "" if it cannot be converted.
func (s preTokenizer) llamaName() string {
	switch {
	case s.Type == "ByteLevel" && !s.PrefixSpace && (s.UseRegex == nil || *s.UseRegex):
		return "gpt-2"
	case len(s.Steps) == 2 && s.Steps[0].IndividualDigits && s.Steps[1].llamaName() == "gpt-2":
		return "smollm"
	}
	return ""
}

func (t *tokenizer) isSupported() bool {
	_, hasVocab := t.Model.Vocab.(map[string]any)
	isPlainBPE := hasVocab && t.Model.Merges != nil && !t.Model.IgnoreMerges
	return isPlainBPE && t.Normalizer == nil && t.PreTokenizer.llamaName() != ""
}

func tokenizerMetadata(checkpoint fs.FS, c config, g generation) (gguf.Metadata, error) {
	var t tokenizer
	err := readJSON(checkpoint, tokenizerFile, &t)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, unsupported("there is no %s", tokenizerFile)
	}
	if err != nil {
		return nil, err
	}
	if !t.isSupported() {
		return nil, unsupported("%s: only the tokenizers of GPT-2 and SmolLM can be converted", tokenizerFile)
	}
	if c.VocabSize > maxVocabSize {
		return nil, fmt.Errorf("%s: vocab_size is over the limit of %d", configFile, maxVocabSize)
	}
	metadata, err := t.metadata(int(c.VocabSize), t.PreTokenizer.llamaName())
	if err != nil {
		return nil, err
	}
	var named tokenizerConfig
	if err := readOptionalJSON(checkpoint, tokenizerConfigFile, &named); err != nil {
		return nil, err
	}
	markers, err := markerMetadata(metadata["tokenizer.ggml.tokens"].([]string), t.PostProcessor, named, c, g)
	if err != nil {
		return nil, err
	}
	maps.Copy(metadata, markers)
	template, err := named.chatTemplate(checkpoint)
	if err != nil {
		return nil, err
	}
	if template != "" {
		metadata["tokenizer.chat_template"] = template
	}
	return metadata, nil
}

// WriteVocab writes a GGUF file with only a byte-level BPE tokenizer, for benchmarks. The caller
// gives its size, the token that ends a text, and llama.cpp's name for its pre-tokenizer.
func WriteVocab(w io.Writer, checkpoint fs.FS, size int, end uint32, preTokenizerName string) error {
	var t tokenizer
	if err := readJSON(checkpoint, tokenizerFile, &t); err != nil {
		return err
	}
	metadata, err := t.metadata(size, preTokenizerName)
	if err != nil {
		return err
	}
	metadata["general.architecture"] = "llama"
	metadata["tokenizer.ggml.eos_token_id"] = end
	metadata["tokenizer.ggml.add_bos_token"] = false
	return gguf.Write(w, metadata, nil)
}

func (t *tokenizer) metadata(vocabSize int, preTokenizerName string) (gguf.Metadata, error) {
	texts := make([]string, vocabSize)
	for id := range texts {
		texts[id] = fmt.Sprintf("[PAD%d]", id)
	}
	kinds := slices.Repeat([]int32{unusedToken}, vocabSize)
	for _, token := range t.tokens() {
		if token.id < 0 || token.id >= float64(vocabSize) {
			return nil, fmt.Errorf("%s: token %v is beyond vocab_size in %s", tokenizerFile, token.id, configFile)
		}
		texts[int(token.id)] = token.text
		kinds[int(token.id)] = token.kind
	}
	return gguf.Metadata{
		"tokenizer.ggml.model":      "gpt2",
		"tokenizer.ggml.pre":        preTokenizerName,
		"tokenizer.ggml.tokens":     texts,
		"tokenizer.ggml.token_type": kinds,
		"tokenizer.ggml.merges":     t.merges(),
	}, nil
}

type vocabEntry struct {
	id   float64 // as JSON has it, so it may be out of range
	text string
	kind int32
}

// tokens lists the added tokens last, since each replaces any other that has its id.
func (t *tokenizer) tokens() (tokens []vocabEntry) {
	vocab, _ := t.Model.Vocab.(map[string]any)
	for text, value := range vocab {
		id, _ := value.(float64)
		tokens = append(tokens, vocabEntry{id: id, text: text, kind: normalToken})
	}
	for _, added := range t.AddedTokens {
		token := vocabEntry{id: float64(added.ID), text: added.Content, kind: userDefinedToken}
		if added.Special {
			token.kind = controlToken
		}
		tokens = append(tokens, token)
	}
	return tokens
}

// merges writes each as "a b".
func (t *tokenizer) merges() []string {
	merges := make([]string, len(t.Model.Merges))
	for i, merge := range t.Model.Merges {
		if pair, ok := merge.([]any); ok {
			merges[i] = strings.TrimSuffix(fmt.Sprintln(pair...), "\n")
		} else {
			merges[i] = fmt.Sprint(merge)
		}
	}
	return merges
}
