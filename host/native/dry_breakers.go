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
	whole []host.Token // the tokens that contain a whole breaker, sorted
	// tails maps a token that ends with the start of a breaker to the runs of tokens that complete it. The
	// runs come in a list for each such start, which all the tokens that end with it share.
	tails  map[host.Token][]runs
	starts []uint64 // a filter: bit i%filterBits is set if token i is in whole or tails
}

type runs [][]host.Token

// These limits are llama.cpp's.
const (
	maxBreakerBytes = 40
	maxTailTokens   = 20
)

func findBreakers(items []any, env host.Env) (breakers, error) {
	var texts []string // those that can span tokens
	for i, item := range items {
		text, _ := item.(string)
		if len(text) > maxBreakerBytes {
			path := []string{"breakers", strconv.Itoa(i)}
			return breakers{}, params.Errorf(path, "is over the limit of %d bytes", maxBreakerBytes)
		}
		if len(text) > 1 && text != anyEnding {
			texts = append(texts, text)
		}
	}
	whole, err := listedTokens("breakers", items, env)
	if err != nil {
		return breakers{}, err
	}
	tailsOf, err := tailsByPrefix(texts, env)
	if err != nil {
		return breakers{}, err
	}

	b := breakers{whole: whole, tails: map[host.Token][]runs{}, starts: make([]uint64, filterBits/64)}
	for _, token := range whole {
		b.mark(token)
	}
	if len(tailsOf) == 0 {
		return b, nil
	}
	for token := range host.Token(env.Vocab.Size()) {
		piece := env.Vocab.Piece(token)
		for start := range len(piece) {
			if tails := tailsOf[piece[start:]]; tails != nil {
				b.tails[token] = append(b.tails[token], tails)
				b.mark(token)
			}
		}
	}
	return b, nil
}

// tailsByPrefix maps each proper prefix of each text to the tokens of the rest of that text.
func tailsByPrefix(texts []string, env host.Env) (map[string]runs, error) {
	tails := map[string]runs{}
	for _, text := range texts {
		for cut := 1; cut < len(text); cut++ {
			prefix, suffix := text[:cut], text[cut:]
			if !utf8.ValidString(suffix) {
				continue
			}
			tail, err := env.Vocab.Tokenize(suffix, false)
			if err != nil {
				return nil, params.Errorf([]string{"breakers"}, "is not valid: %v", err)
			}
			tails[prefix] = append(tails[prefix], tail[:min(len(tail), maxTailTokens)])
		}
	}
	return tails, nil
}

// filterBits is enough to tell apart the tokens of most vocabularies.
const filterBits = 1 << 18

func (b *breakers) mark(token host.Token) { b.starts[token%filterBits/64] |= 1 << (token % 64) }

// mayStart reports whether a token passes the filter, and so may start a breaker.
func (b *breakers) mayStart(token host.Token) bool {
	return b.starts[uint32(token)%filterBits/64]>>(uint32(token)%64)&1 != 0
}

// tokensSinceLast counts the tokens after the breaker that starts latest, or all if there is none.
func (b *breakers) tokensSinceLast(tokens []host.Token) int {
	if len(b.whole)+len(b.tails) == 0 {
		return len(tokens)
	}
	for i, token := range slices.Backward(tokens) {
		if !b.mayStart(token) {
			continue
		}
		after := tokens[i+1:]
		longest := -1 // of the tails that follow the token
		if contains(b.whole, token) {
			longest = 0
		}
		for _, tails := range b.tails[token] {
			for _, tail := range tails {
				if len(tail) > longest && len(tail) <= len(after) && slices.Equal(tail, after[:len(tail)]) {
					longest = len(tail)
				}
			}
		}
		if longest >= 0 {
			return len(after) - longest
		}
	}
	return len(tokens)
}
