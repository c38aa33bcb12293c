package convert

import (
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

// tokenizerConfig is tokenizer_config.json.
type tokenizerConfig struct {
	BOS tokenText `json:"bos_token"`
	EOS tokenText `json:"eos_token"`
	// Template is a text, or a list of them with names.
	Template any `json:"chat_template"`
}

// A tokenText is written as a string, or as an object that has it under "content".
type tokenText struct{ Content string }

func (t *tokenText) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		return json.Unmarshal(text, (*struct{ Content string })(t))
	}
	return json.Unmarshal(text, &t.Content)
}

// chatTemplate returns "" if the model has none.
func (c tokenizerConfig) chatTemplate(checkpoint fs.FS) (string, error) {
	if text, err := readText(checkpoint, templateFile); !errors.Is(err, fs.ErrNotExist) {
		return string(text), err
	}
	template := c.Template
	list, _ := template.([]any)
	for _, item := range list {
		if named, _ := item.(map[string]any); named["name"] == "default" {
			template = named["template"]
		}
	}
	text, _ := template.(string)
	return text, nil
}

// A postProcessor is the tokenizer's last step, which may put tokens around a text.
type postProcessor struct {
	Type   string          `json:"type"`
	Steps  []postProcessor `json:"processors"`
	Single []struct {
		SpecialToken *struct{ ID string }
	} `json:"single"`
	SpecialTokens map[string]struct{ IDs []int32 } `json:"special_tokens"`
}

// added returns the tokens that go before and after a text.
func (p postProcessor) added() (before, after []int32, err error) {
	switch p.Type {
	case "", "ByteLevel":
	case "Sequence":
		for _, step := range p.Steps {
			stepBefore, stepAfter, err := step.added()
			if err != nil {
				return nil, nil, err
			}
			before = append(stepBefore, before...)
			after = append(after, stepAfter...)
		}
	case "TemplateProcessing":
		isAfterText := false
		for _, piece := range p.Single {
			switch {
			case piece.SpecialToken == nil: // the text itself
				isAfterText = true
			case isAfterText:
				after = append(after, p.SpecialTokens[piece.SpecialToken.ID].IDs...)
			default:
				before = append(before, p.SpecialTokens[piece.SpecialToken.ID].IDs...)
			}
		}
	default:
		return nil, nil, unsupported("%s: the post-processor %.40q cannot be converted", tokenizerFile, p.Type)
	}
	return before, after, nil
}

// endKeys are llama.cpp's keys for tokens that end generation. The key for the end of a turn comes
// last, since llama.cpp finds that token by its name where it is not given.
var endKeys = []string{"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eom_token_id", "tokenizer.ggml.eot_token_id"}

// markerMetadata says which tokens begin and end a text, and which are added to a prompt. The
// tokenizer's own take precedence over config.json's, since they are what a chat template writes.
func markerMetadata(
	texts []string, post postProcessor, named tokenizerConfig, c config, g generation,
) (gguf.Metadata, error) {
	before, after, err := post.added()
	if err != nil {
		return nil, err
	}
	if len(before) > 1 || len(after) > 1 {
		const what = "a post-processor that adds several tokens on one side"
		return nil, unsupported("%s: %s cannot be converted", tokenizerFile, what)
	}
	metadata := gguf.Metadata{
		"tokenizer.ggml.add_bos_token": len(before) > 0,
		"tokenizer.ggml.add_eos_token": len(after) > 0,
	}
	if starts := usableIDs(len(texts), before, named.BOS.find(texts), c.BOS); len(starts) > 0 {
		metadata["tokenizer.ggml.bos_token_id"] = uint32(starts[0])
	}
	ends := usableIDs(len(texts), after, named.EOS.find(texts), g.Ends)
	for i := range min(len(ends), len(endKeys)) {
		metadata[endKeys[i]] = uint32(ends[i])
	}
	if len(ends) > len(endKeys) {
		list, _ := json.Marshal(ends[len(endKeys):]) // numbers cannot fail
		metadata[gguf.MoreEndsKey] = string(list)
	}
	return metadata, nil
}

// find returns the token's id as a list of one, or nil if the vocabulary lacks it.
func (t tokenText) find(texts []string) []int32 {
	if id := slices.Index(texts, t.Content); id >= 0 && t.Content != "" {
		return []int32{int32(id)}
	}
	return nil
}

// usableIDs joins lists of ids, without repeats. It also drops those outside the vocabulary, since
// transformers saves a default id even where a small vocabulary lacks it.
func usableIDs(vocabSize int, lists ...[]int32) (usable []int32) {
	for _, id := range slices.Concat(lists...) {
		if id >= 0 && int(id) < vocabSize && !slices.Contains(usable, id) {
			usable = append(usable, id)
		}
	}
	return usable
}
