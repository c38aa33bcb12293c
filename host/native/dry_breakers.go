package native

import (
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/params"
)

// breakers are the tokens, and runs of tokens, that end a repeat.
type breakers struct {
	whole []host.Token // sorted: each holds a breaker
	// tails are what must follow a token that ends in the start of a breaker.
	tails  map[host.Token][][]host.Token
	starts []uint64 // a filter: bit i%filterBits is set if token i is in whole or tails
}

func findBreakers(items []any, env host.Env) (b breakers, err error) {
	const maxBytes, maxTailTokens = 40, 20 // llama.cpp's limits
	var texts []string
	for i, item := range items {
		if text, _ := item.(string); len(text) > maxBytes {
			return b, params.Errorf([]string{"breakers", strconv.Itoa(i)}, "is over the limit of %d bytes", maxBytes)
		} else if len(text) > 1 && text != endings {
			texts = append(texts, text)
		}
	}
	b.whole, err = listedTokens("breakers", items, env)
	if err != nil {
		return b, err
	}
	// Each proper prefix of a text leads to the tokens of the rest.
	rests := map[string][][]host.Token{}
	for _, text := range texts {
		for cut := 1; cut < len(text); cut++ {
			if !utf8.ValidString(text[cut:]) {
				continue
			}
			tail, err := env.Vocab.Tokenize(text[cut:], false)
			if err != nil {
				return b, params.Errorf([]string{"breakers"}, "is not valid: %v", err)
			}
			rests[text[:cut]] = append(rests[text[:cut]], tail[:min(len(tail), maxTailTokens)])
		}
	}
	b.tails, b.starts = map[host.Token][][]host.Token{}, make([]uint64, filterBits/64)
	for token := host.Token(0); len(rests) > 0 && int(token) < env.Vocab.Size(); token++ {
		piece := env.Vocab.Piece(token)
		for start := range len(piece) {
			if tails := rests[piece[start:]]; tails != nil {
				b.tails[token] = append(b.tails[token], tails...)
				b.mark(token)
			}
		}
	}
	for _, token := range b.whole {
		b.mark(token)
	}
	return b, nil
}

// filterBits is enough to tell apart the tokens of most vocabularies.
const filterBits = 1 << 18

func (b *breakers) mark(token host.Token) { b.starts[token%filterBits/64] |= 1 << (token % 64) }

// tokensSinceLast counts the tokens after the breaker that starts latest, or all if there is none.
func (b *breakers) tokensSinceLast(tokens []host.Token) int {
	if len(b.whole)+len(b.tails) == 0 {
		return len(tokens)
	}
	for i, token := range slices.Backward(tokens) {
		if b.starts[uint32(token)%filterBits/64]>>(uint32(token)%64)&1 == 0 {
			continue
		}
		after, longest := tokens[i+1:], -1
		if contains(b.whole, token) {
			longest = 0
		}
		for _, tail := range b.tails[token] {
			if len(tail) > longest && len(tail) <= len(after) && slices.Equal(tail, after[:len(tail)]) {
				longest = len(tail)
			}
		}
		if longest >= 0 {
			return len(after) - longest
		}
	}
	return len(tokens)
}
