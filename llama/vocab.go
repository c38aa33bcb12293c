//go:build llama

package llama

import (
	"slices"

	"github.com/wasmsample/wasmsample/host"
)

// Size implements [host.Vocab].
func (m *Model) Size() int { return m.words.Size() }

// Piece implements [host.Vocab]. It is empty for a token outside the vocabulary.
func (m *Model) Piece(token host.Token) string { return m.words.Piece(token) }

// Flags implements [host.Vocab].
func (m *Model) Flags(token host.Token) host.TokenFlags {
	if m.words.Has(token) && slices.Contains(m.moreEnds, token) {
		return m.words.Flags(token) | host.EndsGeneration
	}
	return m.words.Flags(token)
}

// EndOfTurn implements [host.TurnEnder].
func (m *Model) EndOfTurn() host.Token { return m.words.EndOfTurn() }

// Suppressed implements [host.Suppressor].
func (m *Model) Suppressed() []host.Token { return m.words.Suppressed() }

// Tokenize implements [host.Vocab].
func (m *Model) Tokenize(text string, special bool) ([]host.Token, error) {
	return m.words.Tokenize(text, special)
}
