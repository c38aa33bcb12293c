// Package recording captures a model's logits, and plays recorded logits back as a sequence. It embeds a short run
// of a real model, so that a manifest can be tried without one; `make recording` records that again.
package recording

import (
	_ "embed"
	"encoding/json"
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
		for i := range r.Rows {
			if !yield(i, r.row(i)) {
				return
			}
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

// Size implements [host.Vocab]. As a vocabulary, a recording knows only the tokens in its rows.
func (r *Recording) Size() int { return r.VocabSize }

// Piece implements [host.Vocab]. It is empty for a token that is in no row.
func (r *Recording) Piece(token host.Token) string { return r.Pieces[token] }

// Flags implements [host.Vocab]. A token that is in no row counts as a control token.
func (r *Recording) Flags(token host.Token) host.TokenFlags {
	if _, known := r.Pieces[token]; !known {
		return host.Control
	}
	return 0
}

// Tokenize implements [host.Vocab], and always fails.
func (*Recording) Tokenize(string, bool) ([]host.Token, error) { return nil, host.ErrNoVocab }
