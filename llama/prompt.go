//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/wasmsample/wasmsample/host"
)

// RawPrompt tokenizes text as llama.cpp's tools do: with the markers that the model wants around
// a sequence, and with the names of special tokens read as those tokens.
func (m *Model) RawPrompt(text string) ([]host.Token, error) {
	tokens, err := m.words.Split(text, true, true)
	if err == nil && len(tokens) == 0 {
		if bos := host.Token(C.llama_vocab_bos(m.vocab)); m.words.Has(bos) {
			return []host.Token{bos}, nil
		}
	}
	return tokens, err
}

// ChatPrompt is [Model.Chat] for one message of a user's.
func (m *Model) ChatPrompt(message string) ([]host.Token, error) {
	return m.Chat([]Message{{Role: "user", Content: message}})
}

// placeholder stands around the number of a text that is tokenized apart.
const placeholder = "\ue000"

// Chat puts messages through the model's chat template, up to the start of the answer. They stay
// text: the name of a special token in one is not read as that token.
func (m *Model) Chat(messages []Message) ([]host.Token, error) {
	apart := map[string][]host.Token{}
	var rendered []any
	var last string
	for _, message := range messages {
		fields := map[string]any{}
		for name, text := range map[string]string{"role": message.Role, "name": message.Name, "content": message.Content} {
			plain, err := m.Tokenize(text, false)
			if err != nil {
				return nil, err
			}
			// The rest is tokenized whole, since a token can span the template and a message.
			if parsed, _ := m.Tokenize(text, true); !slices.Equal(plain, parsed) || strings.Contains(text, placeholder) {
				number := strconv.Itoa(len(apart))
				apart[number], text = plain, placeholder+number+placeholder
			}
			if text != "" || name == "content" {
				fields[name] = text
			}
		}
		if rendered = append(rendered, fields); message.Role == "user" {
			last = fields["content"].(string)
		}
	}
	text, err := m.render(rendered, last)
	if err != nil {
		return nil, err
	}
	var tokens []host.Token
	for i, part := range strings.Split(text, placeholder) {
		more, isApart := apart[part]
		if i%2 == 0 || !isApart {
			if more, err = m.Tokenize(part, true); err != nil {
				return nil, err
			}
		}
		tokens = append(tokens, more...)
	}
	bos := host.Token(C.llama_vocab_bos(m.vocab))
	if bool(C.llama_vocab_get_add_bos(m.vocab)) && (len(tokens) == 0 || tokens[0] != bos) {
		tokens = slices.Insert(tokens, 0, bos)
	}
	return tokens, nil
}

// render fails if the text lacks one message that no template should leave out.
func (m *Model) render(messages []any, message string) (text string, err error) {
	source := C.llama_model_chat_template(m.model, nil)
	if source == nil {
		return "", ErrNoChatTemplate
	}
	defer func() {
		if r := recover(); r != nil { // the template comes from the model's file
			err = fmt.Errorf("%v", r)
		}
		if err != nil {
			err = fmt.Errorf("the model's chat template failed: %.300q", err.Error())
		}
	}()
	template, err := jinja.Compile(C.GoString(source))
	if err != nil {
		return "", err
	}
	text, err = template.Render(map[string]any{
		"messages":              messages,
		"add_generation_prompt": true,
		"bos_token":             m.Piece(host.Token(C.llama_vocab_bos(m.vocab))),
		"eos_token":             m.Piece(host.Token(C.llama_vocab_eos(m.vocab))),
	})
	if err == nil && !strings.Contains(text, strings.TrimSpace(message)) {
		err = errors.New("it left out the message")
	}
	return text, err
}
