package server

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/generate"
)

// rowCacheBytes bounds the logits that are kept for traces.
const rowCacheBytes = 256 << 20

type rowKey struct {
	tenant string
	tokens [sha256.Size]byte
}

type rowCache = lru.Cache[rowKey, []float32]

func newRowCache(vocabSize int) *rowCache {
	cache, _ := lru.New[rowKey, []float32](max(1, rowCacheBytes/(4*vocabSize))) // it refuses only a size below 1
	return cache
}

// A remembering decoder asks the model only for the rows that its tenant has not traced lately. So another
// chain sees the very same logits, and sees them at once.
type remembering struct {
	model  generate.Decoder
	rows   *rowCache
	tenant string
	tokens []host.Token
	// held is how many of the tokens the model has, and decoded how many it has been given in all.
	held, decoded int
}

func (d *remembering) Decode(ctx context.Context, tokens []host.Token) ([]float32, error) {
	d.tokens = append(d.tokens, tokens...)
	text, _ := binary.Append(nil, binary.LittleEndian, d.tokens) // each has a fixed size
	key := rowKey{d.tenant, sha256.Sum256(text)}
	if row, ok := d.rows.Get(key); ok {
		return row, nil
	}
	row, err := d.model.Decode(ctx, d.tokens[d.held:])
	if err != nil {
		return nil, err
	}
	d.held, d.decoded = len(d.tokens), d.decoded+len(d.tokens)-d.held
	if first, ok, _ := d.rows.PeekOrAdd(key, slices.Clone(row)); ok {
		return first, nil
	}
	return row, nil
}

func (d *remembering) Room() int { return d.model.Room() + d.held - len(d.tokens) }

func (d *remembering) Rewind(count int) error {
	d.tokens = d.tokens[:len(d.tokens)-count]
	extra := max(0, d.held-len(d.tokens))
	d.held -= extra
	return d.model.Rewind(extra)
}
