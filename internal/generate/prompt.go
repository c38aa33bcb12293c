package generate

import (
	"errors"
	"fmt"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/llama"
)

// Prompt tokenizes text as a chat message, unless raw is set or the model has no chat template.
// It reports which it did.
func Prompt(model *llama.Model, text string, raw bool) (tokens []host.Token, asChat bool, err error) {
	if !raw {
		tokens, err = model.ChatPrompt(text)
	}
	raw = raw || errors.Is(err, llama.ErrNoChatTemplate)
	if raw {
		tokens, err = model.RawPrompt(text)
	}
	if err == nil && len(tokens) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, false, fmt.Errorf("the prompt: %w", err)
	}
	return tokens, !raw, nil
}

// ContextSize returns the size of context that a job needs, within the size asked for, or else
// within the model's. A job with no limit on its tokens gets room for 4,096.
func ContextSize(asked, trained, promptTokens, maxTokens int) (int, error) {
	limit, whose := asked, "the context"
	if asked == 0 {
		limit, whose = trained, "the model's context"
	}
	switch {
	case promptTokens > limit:
		return 0, fmt.Errorf("the prompt is %d tokens long, but %s holds only %d", promptTokens, whose, limit)
	case asked > 0:
		return asked, nil
	case maxTokens < 0:
		maxTokens = 4096
	}
	return promptTokens + min(maxTokens, limit-promptTokens), nil
}
