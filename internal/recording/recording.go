// Package recording holds a short run of a real model, so that a manifest can be tried without one.
// `make recording` records it again.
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
		for i, row := range r.Rows {
			logits := slices.Repeat([]float32{float32(math.Inf(-1))}, r.VocabSize)
			for j, id := range row.IDs {
				logits[id] = row.Logits[j]
			}
			if !yield(i, logits) {
				return
			}
		}
	}
}
