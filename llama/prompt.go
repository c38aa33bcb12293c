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

// Chat puts messages through the model's chat template, up to the start of the answer. They stay
// text: the name of a special token in one is not read as that token.
func (m *Model) Chat(messages []Message) ([]host.Token, error) {
	if m.model == nil {
		return nil, errors.New("the model is closed")
	}
	text, err := m.renderAsText(messages)
	if err != nil {
		return nil, err
	}
	tokens, err := m.tokenizeParts(m.markers().split(text))
	if err != nil {
		return nil, err
	}
	bos := host.Token(C.llama_vocab_bos(m.vocab))
	if bool(C.llama_vocab_get_add_bos(m.vocab)) && (len(tokens) == 0 || tokens[0] != bos) {
		tokens = slices.Insert(tokens, 0, bos)
	}
	return tokens, nil
}

// renderAsText returns a prompt whose only markers are the template's. It escapes as few messages as
// that takes, since a template may look for markers, as when it drops the thoughts of earlier answers.
func (m *Model) renderAsText(messages []Message) (string, error) {
	markers := m.markers()
	escaped, exceptAnswers := make([]Message, len(messages)), make([]Message, len(messages))
	for i, message := range messages {
		fields := []*string{&message.Name, &message.Content}
		if !slices.Contains([]string{"system", "user", "assistant"}, message.Role) {
			fields = append(fields, &message.Role)
		}
		for _, field := range fields {
			var err error
			if *field, err = markers.escape(*field); err != nil {
				return "", err
			}
		}
		escaped[i], exceptAnswers[i] = message, message
		if message.Role == "assistant" {
			exceptAnswers[i].Content = messages[i].Content
		}
	}
	safe, err := m.render(escaped)
	if err != nil {
		return "", err
	}
	for _, fewer := range [][]Message{messages, exceptAnswers} {
		if slices.Equal(fewer, escaped) {
			break
		}
		if text, err := m.render(fewer); err == nil && slices.Equal(markers.in(text), markers.in(safe)) {
			return text, nil
		}
	}
	return safe, nil
}

func (m *Model) chatTemplate() string { return C.GoString(C.llama_model_chat_template(m.model, nil)) }

// render fails if the text lacks the user's last message, which no template should leave out.
func (m *Model) render(messages []Message) (text string, err error) {
	source := m.chatTemplate()
	if source == "" {
		return "", ErrNoChatTemplate
	}
	var list []any
	var last string
	for _, message := range messages {
		fields := map[string]any{"role": message.Role, "content": message.Content}
		if message.Name != "" {
			fields["name"] = message.Name
		}
		if message.Role == "user" {
			last = message.Content
		}
		list = append(list, fields)
	}
	defer func() {
		if r := recover(); r != nil { // the template comes from the model's file
			err = fmt.Errorf("%v", r)
		}
		if err != nil {
			err = fmt.Errorf("the model's chat template failed: %.300q", err.Error())
		}
	}()
	template, err := jinja.Compile(source)
	if err != nil {
		return "", err
	}
	text, err = template.Render(map[string]any{
		"messages":              list,
		"add_generation_prompt": true,
		"bos_token":             m.Piece(host.Token(C.llama_vocab_bos(m.vocab))),
		"eos_token":             m.Piece(host.Token(C.llama_vocab_eos(m.vocab))),
	})
	if err == nil && !strings.Contains(text, strings.TrimSpace(last)) {
		err = errors.New("it left out the message")
	}
	return text, err
}
