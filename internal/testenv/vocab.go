package testenv

import (
	"fmt"
	"strings"

	"github.com/wasmsample/wasmsample/host"
)

// A Vocab lists each token's piece. "<s>" begins a sequence, and "</s>" ends generation.
type Vocab []string

// Size implements [host.Vocab].
func (v Vocab) Size() int { return len(v) }

// Piece implements [host.Vocab].
func (v Vocab) Piece(token host.Token) string { return v[token] }

// Flags implements [host.Vocab].
func (v Vocab) Flags(token host.Token) host.TokenFlags {
	switch v[token] {
	case "<s>":
		return host.BeginsSequence | host.Control
	case "</s>":
		return host.EndsGeneration | host.Control
	}
	return 0
}

// Tokenize implements [host.Vocab], taking the longest piece that fits at each step.
func (v Vocab) Tokenize(text string, special bool) (tokens []host.Token, err error) {
	for text != "" {
		best := host.Token(-1)
		for token := range host.Token(len(v)) {
			isAllowed := special || v.Flags(token) == 0
			isLonger := best < 0 || len(v[token]) > len(v[best])
			if isAllowed && isLonger && strings.HasPrefix(text, v[token]) {
				best = token
			}
		}
		if best < 0 {
			return nil, fmt.Errorf("no token starts %q", text)
		}
		tokens = append(tokens, best)
		text = text[len(v[best]):]
	}
	return tokens, nil
}
