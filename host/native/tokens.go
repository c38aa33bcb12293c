package native

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/params"
)

// anyEnding, as an item in a list of tokens, stands for each token that ends generation.
const anyEnding = "<eos>"

// listedTokens resolves a parameter that lists ids and texts. A text stands for each token that
// contains it. The result is sorted.
func listedTokens(name string, items []any, env host.Env) (tokens []host.Token, err error) {
	const maxTexts = 256 // each is looked for in every token
	var texts []string
	for i, item := range items {
		path := []string{name, strconv.Itoa(i)}
		id, isID := item.(float64)
		switch {
		case item == "":
			return nil, params.Errorf(path, "is empty")
		case !isID:
			texts = append(texts, item.(string))
		case id < 0 || id > math.MaxInt32:
			return nil, params.Errorf(path, "is not valid: %v is not a token id", id)
		case env.Tokens() > 0 && int(id) >= env.Tokens():
			return nil, params.Errorf(path, "is not valid: %s", outsideVocab(int64(id), env.Tokens()))
		default:
			tokens = append(tokens, host.Token(id))
		}
	}
	switch {
	case len(texts) > maxTexts:
		return nil, params.Errorf([]string{name}, "has %d texts, over the limit of %d", len(texts), maxTexts)
	case len(texts) > 0 && env.Vocab == nil:
		return nil, fmt.Errorf("parameter %q lists the text %.40q, so it %w", name, texts[0], host.ErrNoVocab)
	case len(texts) > 0:
		tokens = append(tokens, tokensContaining(texts, env.Vocab)...)
	}
	slices.Sort(tokens)
	return slices.Compact(tokens), nil
}

// tokensContaining returns each token that contains one of the texts, or that [anyEnding] stands for.
func tokensContaining(texts []string, vocab host.Vocab) (tokens []host.Token) {
	wantsEndings := slices.Contains(texts, anyEnding)
	for token := range host.Token(vocab.Size()) {
		piece := vocab.Piece(token)
		hasText := slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(piece, text) })
		if hasText || wantsEndings && vocab.Flags(token)&host.EndsGeneration != 0 {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func contains(sorted []host.Token, token host.Token) bool {
	_, found := slices.BinarySearch(sorted, token)
	return found
}

func isText(item any) bool {
	_, ok := item.(string)
	return ok
}
