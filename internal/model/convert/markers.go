package convert

import (
	"encoding/json"
	"errors"
	"fmt"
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
			before, after = append(stepBefore, before...), append(after, stepAfter...)
		}
	case "TemplateProcessing":
		side := &before
		for _, piece := range p.Single {
			if piece.SpecialToken == nil { // the text itself
				side = &after
			} else {
				*side = append(*side, p.SpecialTokens[piece.SpecialToken.ID].IDs...)
			}
		}
	default:
		return nil, nil, unsupported("%s: the post-processor %.40q cannot be converted", tokenizerFile, p.Type)
	}
	return before, after, nil
}

// endKeys are llama.cpp's places for tokens that end generation. That for the end of a
// turn is last, since llama.cpp finds it by name where it is not given.
var endKeys = []string{"eos", "eom", "eot"}

// markers says which tokens begin and end a text, and which are added to a prompt. A chat template
// writes the tokenizer's own, so those go before config.json's.
func markers(texts []string, post postProcessor, named tokenizerConfig, c config, g generation) (gguf.Metadata, error) {
	before, after, err := post.added()
	if err != nil {
		return nil, err
	}
	if len(before) > 1 || len(after) > 1 {
		return nil, unsupported("%s: a post-processor that adds several tokens on one side cannot be converted", tokenizerFile)
	}
	find := func(token tokenText) []int32 {
		if id := slices.Index(texts, token.Content); id >= 0 && token.Content != "" {
			return []int32{int32(id)}
		}
		return nil
	}
	// transformers lets a default id stand that a small vocabulary lacks.
	isOutside := func(id int32) bool { return id < 0 || int(id) >= len(texts) }
	metadata := gguf.Metadata{"tokenizer.ggml.add_bos_token": len(before) > 0, "tokenizer.ggml.add_eos_token": len(after) > 0}
	if starts := slices.DeleteFunc(slices.Concat(before, find(named.BOS), c.BOS), isOutside); len(starts) > 0 {
		metadata["tokenizer.ggml.bos_token_id"] = uint32(starts[0])
	}
	var ends []int32
	for _, id := range slices.Concat(after, find(named.EOS), g.Ends) {
		if isOutside(id) || slices.Contains(ends, id) {
			continue
		}
		if len(ends) < len(endKeys) {
			metadata[fmt.Sprintf("tokenizer.ggml.%s_token_id", endKeys[len(ends)])] = uint32(id)
		}
		ends = append(ends, id)
	}
	if len(ends) > len(endKeys) {
		list, _ := json.Marshal(ends[len(endKeys):]) // numbers cannot fail
		metadata[gguf.MoreEndsKey] = string(list)
	}
	return metadata, nil
}
