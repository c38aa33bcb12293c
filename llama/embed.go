//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
)

// embeddingBatchSize bounds an embedder's memory, since llama.cpp computes a row of logits for each token.
const embeddingBatchSize = 128

// An Embedder turns texts into vectors, a piece at a time. It is not safe for concurrent use.
type Embedder struct {
	decoder *decoder
	// size is the most tokens in a text.
	size    int
	pooling C.enum_llama_pooling_type
	// sums has a multiple of each sequence's vector so far.
	sums [][]float64
}

// NewEmbedder makes room for a number of texts, each as long as the options' ContextSize. It pools as
// the model says, or else by the mean.
func (m *Model) NewEmbedder(sequences int, options SessionOptions) (*Embedder, error) {
	e := &Embedder{
		size:    cmp.Or(options.ContextSize, m.ContextSize()),
		pooling: m.pooling(),
		sums:    make([][]float64, sequences),
	}
	if err := e.open(m, options, embeddingBatchSize); err != nil {
		return nil, err
	}
	if e.isCausal() {
		return e, nil
	}
	e.decoder.close()
	if err := e.open(m, options, e.size); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Embedder) open(m *Model, options SessionOptions, batchSize int) (err error) {
	options.ContextSize = e.size * len(e.sums)
	e.decoder, err = m.newDecoder(options, func(params *C.struct_llama_context_params) {
		params.embeddings = true
		params.pooling_type = e.pooling
		params.n_seq_max = C.uint32_t(len(e.sums))
		params.n_batch = C.uint32_t(batchSize)
		params.n_ubatch = params.n_batch // llama.cpp pools within one
	})
	return err
}

// isCausal is false if a token attends to later ones too. A text must then be decoded in one batch.
func (e *Embedder) isCausal() bool { return bool(C.llama_get_causal_attn(e.decoder.context)) }

// EmbeddingWidth returns how many numbers an embedding has.
func (m *Model) EmbeddingWidth() int { return int(C.llama_model_n_embd_out(m.model)) }

// pooling returns the kind that the model's file names, if that gives an embedding.
func (m *Model) pooling() C.enum_llama_pooling_type {
	pooling, _ := strconv.Atoi(m.architectureMetadata("pooling_type")) // 0, or no pooling, if it is absent
	if pooling == C.LLAMA_POOLING_TYPE_CLS || pooling == C.LLAMA_POOLING_TYPE_LAST {
		return C.enum_llama_pooling_type(pooling)
	}
	return C.LLAMA_POOLING_TYPE_MEAN
}

// Add decodes a text from start to end, in one of the sequences. A start of 0 begins a new text, and any other
// must be the previous end. Add returns a unit vector at the end of the text, and nil before that.
func (e *Embedder) Add(sequence int, text []host.Token, start, end int) ([]float32, error) {
	d := e.decoder
	if err := d.check(text, 0, e.size); err != nil {
		return nil, err
	}
	if start == 0 {
		d.clear(sequence)
		e.sums[sequence] = make([]float64, d.model.EmbeddingWidth())
	}
	if !e.isCausal() && end < len(text) {
		return nil, nil
	}
	for batch := range slices.Chunk(text[d.sequences[sequence].length:end], d.batchSize) {
		if err := e.decodeBatch(sequence, batch); err != nil {
			return nil, err
		}
	}
	if end < len(text) {
		return nil, nil
	}
	return normalized(e.sums[sequence]), nil
}

// decodeBatch has llama.cpp pool a batch, and pools that with the earlier batches.
func (e *Embedder) decodeBatch(sequence int, batch []host.Token) error {
	d := e.decoder
	isFirst := d.sequences[sequence].length == 0
	if _, err := d.add(sequence, batch, len(batch)); err != nil {
		return err
	}
	if err := d.process(); err != nil {
		return err
	}
	pooled := C.llama_get_embeddings_seq(d.context, C.llama_seq_id(sequence))
	if pooled == nil {
		return errors.New("the model gives no embedding")
	}
	if e.pooling == C.LLAMA_POOLING_TYPE_CLS && !isFirst {
		return nil
	}
	sum := e.sums[sequence]
	if e.pooling == C.LLAMA_POOLING_TYPE_LAST {
		clear(sum)
	}
	for i, x := range unsafe.Slice((*float32)(pooled), len(sum)) {
		sum[i] += float64(x) * float64(len(batch))
	}
	return nil
}

func normalized(vector []float64) []float32 {
	squares := math.SmallestNonzeroFloat64 // so that a zero vector stays zero
	for _, x := range vector {
		squares += x * x
	}
	unit := make([]float32, len(vector))
	for i, x := range vector {
		unit[i] = float32(x / math.Sqrt(squares))
	}
	return unit
}

// Close frees the embedder.
func (e *Embedder) Close() error {
	e.decoder.close()
	return nil
}
