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
	template, err := m.compileTemplate()
	if err != nil {
		return "", err
	}
	markers, escaped := m.markers(), make([]Message, len(messages))
	for i, message := range messages {
		escaped[i], err = markers.escapeMessage(message)
		if err != nil {
			return "", err
		}
	}
	safe, err := template.render(escaped)
	if err != nil || slices.Equal(messages, escaped) {
		return safe, err
	}
	renderLike := func(messages []Message, safe string) (text string, isAsSafe bool) {
		text, err := template.render(messages)
		return text, err == nil && slices.Equal(markers.in(text), markers.in(safe))
	}
	if text, ok := renderLike(messages, safe); ok {
		return text, nil
	}
	// Each answer is tried in a short chat of its own, so that the work grows with the number of messages.
	question := Message{Role: "user", Content: "?"}
	for i, answer := range messages {
		if answer.Role != "assistant" || markers.in(answer.Content) == nil {
			continue
		}
		if alone, err := template.render([]Message{question, escaped[i], question}); err == nil {
			if _, ok := renderLike([]Message{question, answer, question}, alone); ok {
				escaped[i] = answer
			}
		}
	}
	if text, ok := renderLike(escaped, safe); ok {
		return text, nil
	}
	return safe, nil
}

func (m *Model) chatTemplate() string { return C.GoString(C.llama_model_chat_template(m.model, nil)) }

type template struct {
	compiled *jinja.Template
	bos, eos string
}

// explainTemplateFailure must be deferred. A template comes from the model's file, and can make the library panic.
func explainTemplateFailure(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("%v", r)
	}
	if *err != nil {
		*err = fmt.Errorf("the model's chat template failed: %.300q", (*err).Error())
	}
}

func (m *Model) compileTemplate() (t template, err error) {
	source := m.chatTemplate()
	if source == "" {
		return t, ErrNoChatTemplate
	}
	defer explainTemplateFailure(&err)
	t.bos, t.eos = m.Piece(host.Token(C.llama_vocab_bos(m.vocab))), m.Piece(host.Token(C.llama_vocab_eos(m.vocab)))
	t.compiled, err = jinja.Compile(source)
	return t, err
}

// render fails if the text lacks the user's last message, which no template should leave out.
func (t template) render(messages []Message) (text string, err error) {
	defer explainTemplateFailure(&err)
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
	text, err = t.compiled.Render(map[string]any{"messages": list, "add_generation_prompt": true, "bos_token": t.bos, "eos_token": t.eos})
	if err == nil && !strings.Contains(text, strings.TrimSpace(last)) {
		err = errors.New("it left out the message")
	}
	return text, err
}
