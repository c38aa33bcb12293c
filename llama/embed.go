//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
)

// An Embedder turns texts into vectors. It is not safe for concurrent use.
type Embedder struct {
	decoder *decoder
	size    int
}

// NewEmbedder pools as the model says, or else by the mean. The options' ContextSize bounds a text.
func (m *Model) NewEmbedder(options SessionOptions) (*Embedder, error) {
	d, err := m.newDecoder(options, func(params *C.struct_llama_context_params) {
		params.embeddings, params.n_batch, params.n_ubatch = true, params.n_ctx, params.n_ctx
		if pooling := m.metadata(m.metadata("general.architecture") + ".pooling_type"); !slices.Contains([]string{"1", "2", "3"}, pooling) {
			params.pooling_type = C.LLAMA_POOLING_TYPE_MEAN
		}
	})
	if err != nil {
		return nil, err
	}
	return &Embedder{d, cmp.Or(options.ContextSize, m.ContextSize())}, nil
}

// Embed returns a vector of length 1.
func (e *Embedder) Embed(ctx context.Context, tokens []host.Token) ([]float32, error) {
	d := e.decoder
	if err := d.check(tokens, 0, e.size); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	stopWatching := d.stop.watch(ctx)
	defer stopWatching()
	d.clear(0)
	if _, err := d.add(0, tokens, len(tokens)); err != nil {
		return nil, err
	}
	if err := d.process(); err != nil {
		return nil, err
	}
	pooled := C.llama_get_embeddings_seq(d.context, 0)
	if pooled == nil {
		return nil, errors.New("the model gives no embedding")
	}
	return normalized(unsafe.Slice((*float32)(pooled), C.llama_model_n_embd_out(d.model.model))), nil
}

func normalized(vector []float32) []float32 {
	squares := math.SmallestNonzeroFloat64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	unit := make([]float32, len(vector))
	for i, x := range vector {
		unit[i] = float32(float64(x) / math.Sqrt(squares))
	}
	return unit
}

// Close frees the embedder.
func (e *Embedder) Close() error {
	e.decoder.close()
	return nil
}
