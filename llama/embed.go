//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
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
		params.embeddings = true
		// A text is pooled within one batch.
		params.n_batch = params.n_ctx
		params.n_ubatch = params.n_ctx
		if !m.declaresPooling() {
			params.pooling_type = C.LLAMA_POOLING_TYPE_MEAN
		}
	})
	if err != nil {
		return nil, err
	}
	return &Embedder{decoder: d, size: cmp.Or(options.ContextSize, m.ContextSize())}, nil
}

// declaresPooling reports whether the model's file names a kind of pooling that gives an embedding.
func (m *Model) declaresPooling() bool {
	pooling, _ := strconv.Atoi(m.architectureMetadata("pooling_type")) // 0, or no pooling, if it is absent
	switch pooling {
	case C.LLAMA_POOLING_TYPE_MEAN, C.LLAMA_POOLING_TYPE_CLS, C.LLAMA_POOLING_TYPE_LAST:
		return true
	}
	return false
}

// Embed returns a unit vector.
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
	squares := math.SmallestNonzeroFloat64 // so that a zero vector stays zero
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
