package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/vocab/tokenize"
)

// Config is what a model's file says about chats.
type Config struct {
	// Source is the template, in Jinja.
	Source string
	// BOS and EOS are the tokens that begin and end a sequence, or -1.
	BOS, EOS host.Token
	// AddBOS is set if a prompt must start with BOS, whether or not the template writes it.
	AddBOS bool
}

// A Template is a model's compiled chat template. It is safe for concurrent use: rendering only
// reads the compiled form, and keeps its variables in a scope of its own.
type Template struct {
	config           Config
	compiled         *jinja.Template
	tokenizer        Tokenizer
	markers          *markers
	bosText, eosText string
}

// Compile parses a template and searches the whole vocabulary for markers, so call it once for a model.
// It returns [ErrNoTemplate] if the source is empty.
func Compile(config Config, tokenizer Tokenizer) (*Template, error) {
	if config.Source == "" {
		return nil, ErrNoTemplate
	}
	compiled, err := parse(config.Source)
	if err != nil {
		return nil, err
	}
	return &Template{
		config:    config,
		compiled:  compiled,
		tokenizer: tokenizer,
		markers:   findMarkers(tokenizer, config.Source),
		bosText:   pieceIfAny(tokenizer, config.BOS),
		eosText:   pieceIfAny(tokenizer, config.EOS),
	}, nil
}

func pieceIfAny(tokenizer Tokenizer, token host.Token) string {
	if token < 0 {
		return ""
	}
	return tokenizer.Piece(token)
}

// breaksPerToken is more than any real text averages. A break is far longer than the character that it follows, so
// a chat with too many is refused before it is escaped.
const breaksPerToken = 2

// Prompt returns the tokens of a chat, up to the start of the next answer. It returns
// [tokenize.ErrTooManyTokens] once it is clear that there are over limit.
func (t *Template) Prompt(ctx context.Context, messages []Message, limit int) ([]host.Token, error) {
	if t.markers.countBreaks(messages)/breaksPerToken > limit {
		return nil, tokenize.ErrTooManyTokens
	}
	text, err := t.renderEscaped(ctx, messages)
	if err != nil {
		return nil, err
	}
	tokens, err := tokenizeParts(ctx, t.tokenizer, t.markers.split(text), limit)
	if err != nil {
		return nil, err
	}
	startsWithBOS := len(tokens) > 0 && tokens[0] == t.config.BOS
	if t.config.AddBOS && !startsWithBOS {
		tokens = slices.Insert(tokens, 0, t.config.BOS)
	}
	return tokens, nil
}

func parse(source string) (compiled *jinja.Template, err error) {
	defer wrapTemplateFailure(&err)
	return jinja.Compile(source)
}

// render fails if the text lacks the user's last message, which no template should leave out.
func (t *Template) render(messages []Message) (text string, err error) {
	defer wrapTemplateFailure(&err)
	var turns []any
	var lastQuestion string
	for _, message := range messages {
		turns = append(turns, message.templateValue())
		if message.Role == RoleUser {
			lastQuestion = message.Content
		}
	}
	text, err = t.compiled.Render(map[string]any{
		"messages":              turns,
		"add_generation_prompt": true,
		"bos_token":             t.bosText,
		"eos_token":             t.eosText,
	})
	if err != nil {
		return "", err
	}
	if !strings.Contains(text, strings.TrimSpace(lastQuestion)) {
		return "", errors.New("it left out the message")
	}
	return text, nil
}

func (m Message) templateValue() map[string]any {
	fields := map[string]any{"role": m.Role, "content": m.Content}
	if m.Name != "" {
		fields["name"] = m.Name
	}
	return fields
}

// wrapTemplateFailure must be deferred. It also recovers, since a template comes from the model's file
// and can make the library panic.
func wrapTemplateFailure(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("%v", r)
	}
	if *err != nil {
		*err = fmt.Errorf("the model's chat template failed: %.300q", (*err).Error())
	}
}
