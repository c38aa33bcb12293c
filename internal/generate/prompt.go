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
	tokens, asChat, err = tokenize(model, text, raw)
	if err != nil {
		return nil, false, fmt.Errorf("the prompt: %w", err)
	}
	if len(tokens) == 0 {
		return nil, false, errors.New("the prompt: it is empty")
	}
	return tokens, asChat, nil
}

func tokenize(model *llama.Model, text string, raw bool) (tokens []host.Token, asChat bool, err error) {
	if !raw {
		tokens, err = model.ChatPrompt(text)
		if !errors.Is(err, llama.ErrNoChatTemplate) {
			return tokens, true, err
		}
	}
	tokens, err = model.RawPrompt(text)
	return tokens, false, err
}

// unlimitedTokens is how many tokens a job with no limit gets room for.
const unlimitedTokens = 4096

// ContextSize returns the size of context for a job: the size asked for, unless that is 0, or else what the job
// needs, within the size that the model was trained with. It fails if the prompt does not fit.
func ContextSize(asked, trained, promptTokens, maxTokens int) (int, error) {
	limit, limitName := asked, "the context"
	if asked == 0 {
		limit, limitName = trained, "the model's context"
	}
	switch {
	case promptTokens > limit:
		return 0, fmt.Errorf("the prompt is %d tokens long, but %s holds only %d", promptTokens, limitName, limit)
	case asked > 0:
		return asked, nil
	case maxTokens < 0:
		maxTokens = unlimitedTokens
	}
	return promptTokens + min(maxTokens, limit-promptTokens), nil
}
