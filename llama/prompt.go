//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/wasmsample/wasmsample/host"
)

// RawPrompt tokenizes text as llama.cpp's tools do: with the markers that the model wants around
// a sequence, and with the names of special tokens read as those tokens.
func (m *Model) RawPrompt(text string) ([]host.Token, error) {
	tokens, err := m.tokenize(text, true, true)
	if err == nil && len(tokens) == 0 {
		if bos := host.Token(C.llama_vocab_bos(m.vocab)); m.has(bos) {
			return []host.Token{bos}, nil
		}
	}
	return tokens, err
}

// ChatPrompt puts a user's message through the model's chat template. The message stays text:
// the name of a special token in it is not read as that token.
func (m *Model) ChatPrompt(message string) ([]host.Token, error) {
	plain, err := m.Tokenize(message, false)
	if err != nil {
		return nil, err
	}
	parsed, err := m.Tokenize(message, true)
	if err != nil {
		return nil, err
	}
	var tokens []host.Token
	if slices.Equal(plain, parsed) {
		// Tokenized whole, since a token can span the template and the message.
		tokens, err = m.templateAround(message, nil)
	} else {
		tokens, err = m.templateAround(placeholder, plain)
	}
	bos := host.Token(C.llama_vocab_bos(m.vocab))
	if err == nil && bool(C.llama_vocab_get_add_bos(m.vocab)) && (len(tokens) == 0 || tokens[0] != bos) {
		tokens = slices.Insert(tokens, 0, bos)
	}
	return tokens, err
}

const placeholder = "\ue000message\ue000"

// templateAround renders and tokenizes a message. If standIn is not nil, it replaces the placeholder.
func (m *Model) templateAround(message string, standIn []host.Token) (tokens []host.Token, err error) {
	text, err := m.render(message)
	if err != nil {
		return nil, err
	}
	if standIn == nil {
		return m.Tokenize(text, true)
	}
	for i, part := range strings.Split(text, placeholder) {
		more, err := m.Tokenize(part, true)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			tokens = append(tokens, standIn...)
		}
		tokens = append(tokens, more...)
	}
	return tokens, nil
}

func (m *Model) render(message string) (text string, err error) {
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
		"messages":              []any{map[string]any{"role": "user", "content": message}},
		"add_generation_prompt": true,
		"bos_token":             m.Piece(host.Token(C.llama_vocab_bos(m.vocab))),
		"eos_token":             m.Piece(host.Token(C.llama_vocab_eos(m.vocab))),
	})
	if err == nil && !strings.Contains(text, strings.TrimSpace(message)) {
		err = errors.New("it left out the message")
	}
	return text, err
}
