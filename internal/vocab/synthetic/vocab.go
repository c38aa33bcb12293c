package synthetic

import (
	"strings"

	"github.com/wasmsample/wasmsample/host"
)

// A Vocab is a vocabulary, given by its size. It has a token for each byte, then "<s>" and "</s>",
// then made-up words.
type Vocab int

const (
	begin host.Token = 256 + iota
	end
	firstWord
)

// Size implements [host.Vocab].
func (v Vocab) Size() int { return int(v) }

// Piece implements [host.Vocab].
func (Vocab) Piece(token host.Token) string {
	switch {
	case token < begin:
		return string([]byte{byte(token)})
	case token == begin:
		return "<s>"
	case token == end:
		return "</s>"
	}
	word := []byte{' '}
	for n := token - firstWord + 1; n > 0; n = (n - 1) / 26 {
		word = append(word, byte('a'+(n-1)%26))
	}
	return string(word)
}

// Flags implements [host.Vocab].
func (Vocab) Flags(token host.Token) host.TokenFlags {
	switch token {
	case begin:
		return host.BeginsSequence | host.Control
	case end:
		return host.EndsGeneration | host.Control
	}
	return 0
}

// Tokenize implements [host.Vocab]. It spells all but the special tokens in bytes.
func (v Vocab) Tokenize(text string, special bool) (tokens []host.Token, _ error) {
	for text != "" {
		token := host.Token(text[0])
		for _, named := range []host.Token{begin, end} {
			if special && strings.HasPrefix(text, v.Piece(named)) {
				token = named
			}
		}
		tokens = append(tokens, token)
		text = text[len(v.Piece(token)):]
	}
	return tokens, nil
}
