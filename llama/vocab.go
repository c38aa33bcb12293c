//go:build llama

package llama

import (
	"slices"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/vocab/llamavocab"
)

func (m *Model) tokenizerNames() llamavocab.Names {
	return llamavocab.Names{Model: m.metadata("tokenizer.ggml.model"), Pre: m.metadata("tokenizer.ggml.pre")}
}

// Size implements [host.Vocab].
func (m *Model) Size() int { return m.vocab.Size() }

// Piece implements [host.Vocab]. It is empty for a token outside the vocabulary.
func (m *Model) Piece(token host.Token) string { return m.vocab.Piece(token) }

// Flags implements [host.Vocab].
func (m *Model) Flags(token host.Token) host.TokenFlags {
	if m.vocab.Has(token) && slices.Contains(m.extraEndTokens, token) {
		return m.vocab.Flags(token) | host.EndsGeneration
	}
	return m.vocab.Flags(token)
}

// EndOfTurn implements [host.TurnEnder].
func (m *Model) EndOfTurn() host.Token { return m.vocab.EndOfTurn() }

// Suppressed implements [host.Suppressor].
func (m *Model) Suppressed() []host.Token { return m.vocab.Suppressed() }

// Tokenize implements [host.Vocab].
func (m *Model) Tokenize(text string, special bool) ([]host.Token, error) {
	return m.vocab.Tokenize(text, special)
}
