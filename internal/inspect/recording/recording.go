// Package recording holds a short run of a real model, so that a manifest can be tried without one.
// `make recording` records it again.
package recording

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/wasmsample/wasmsample/host"
)

// A Recording keeps the best logits of each row. Its rows follow the model's own text, whatever
// a manifest picks from them.
type Recording struct {
	Model     string                `json:"model"`
	Prompt    string                `json:"prompt"`
	VocabSize int                   `json:"vocab_size"`
	Pieces    map[host.Token]string `json:"pieces"` // of the tokens in the rows, but not control tokens
	Rows      []Row                 `json:"rows"`
}

// A Row is the best tokens at one step.
type Row struct {
	IDs    []host.Token `json:"ids"`
	Logits []float32    `json:"logits"`
}

//go:embed recording.json
var builtIn []byte

// BuiltIn returns the embedded recording.
var BuiltIn = sync.OnceValue(func() *Recording {
	r := new(Recording)
	if err := json.Unmarshal(builtIn, r); err != nil {
		panic(err) // the file is part of the build
	}
	return r
})

// Logits yields whole rows, in which the tokens that were not recorded are banned.
func (r *Recording) Logits() iter.Seq2[int, []float32] {
	return func(yield func(int, []float32) bool) {
		for i := 0; i < len(r.Rows) && yield(i, r.row(i)); {
			i++
		}
	}
}

func (r *Recording) row(index int) []float32 {
	logits := slices.Repeat([]float32{float32(math.Inf(-1))}, r.VocabSize)
	for i, id := range r.Rows[index].IDs {
		logits[id] = r.Rows[index].Logits[i]
	}
	return logits
}

// Size is the first method of a [host.Vocab] that knows only its own tokens.
func (r *Recording) Size() int { return r.VocabSize }

// Piece is empty for a token that is in no row.
func (r *Recording) Piece(token host.Token) string { return r.Pieces[token] }

// Flags takes such a token for a control token.
func (r *Recording) Flags(token host.Token) host.TokenFlags {
	if _, known := r.Pieces[token]; !known {
		return host.Control
	}
	return 0
}

// Tokenize always fails.
func (*Recording) Tokenize(string, bool) ([]host.Token, error) { return nil, host.ErrNoVocab }

// A Player stands in for a model, after a prompt of any one token.
type Player struct {
	Recording *Recording
	tokens    int
}

// Decode returns the next row, whatever the tokens are.
func (p *Player) Decode(_ context.Context, tokens []host.Token) ([]float32, error) {
	if len(tokens) > p.Room() {
		return nil, fmt.Errorf("the recording has only %d rows", len(p.Recording.Rows))
	}
	p.tokens += len(tokens)
	return p.Recording.row(p.tokens - 1), nil
}

// Room counts the rows that are left.
func (p *Player) Room() int { return len(p.Recording.Rows) - p.tokens }

// Rewind goes back that many rows.
func (p *Player) Rewind(count int) error {
	p.tokens -= count
	return nil
}
