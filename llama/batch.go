//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
)

// A Batcher decodes several sequences at once. It is not safe for concurrent use. The batchers and
// embedders of one model take turns.
type Batcher struct {
	session *Session
	batch   C.struct_llama_batch
	size    int
	lengths []int
}

// NewBatcher makes room for a number of sequences, each as a session would have it. The options may
// not have a shortlist.
func (m *Model) NewBatcher(sequences int, options SessionOptions) (*Batcher, error) {
	if most := int(C.llama_max_parallel_sequences()); sequences < 1 || sequences > most || options.Shortlist != 0 {
		return nil, fmt.Errorf("a batcher has from 1 to %d sequences, and no shortlist", most)
	}
	if options.ContextSize == 0 {
		options.ContextSize = m.ContextSize()
	}
	options.ContextSize *= sequences
	session, err := m.newSession(options, func(params *C.struct_llama_context_params) {
		// With a cache for each, llama.cpp splits a batch wherever a sequence sits it out.
		params.n_seq_max, params.kv_unified = C.uint32_t(sequences), true
	})
	if err != nil {
		return nil, err
	}
	session.thread = &m.thread
	size := C.llama_n_ubatch(session.context)
	return &Batcher{session, C.llama_batch_init(C.int32_t(size), 0, 1), int(size), make([]int, sequences)}, nil
}

// Size is the most tokens that one Decode takes.
func (b *Batcher) Size() int { return b.size }

// Decode appends each part to its sequence. If it fails, those sequences are left empty.
func (b *Batcher) Decode(parts []Part) error {
	total := 0
	for _, part := range parts {
		total += len(part.Tokens)
		if part.Sequence < 0 || part.Sequence >= len(b.lengths) || len(part.Tokens) == 0 || slices.ContainsFunc(part.Tokens, func(t host.Token) bool { return !b.session.model.words.Has(t) }) {
			return errors.New("a part has no tokens, or a token or a sequence is out of range")
		}
	}
	if total == 0 || total > b.size || b.session.context == nil {
		return fmt.Errorf("an open batcher takes from 1 to %d tokens, but got %d", b.size, total)
	}
	tokens, places, wanted := unsafe.Slice(b.batch.token, total), unsafe.Slice(b.batch.pos, total), unsafe.Slice(b.batch.logits, total)
	counts, sequences := unsafe.Slice(b.batch.n_seq_id, total), unsafe.Slice(b.batch.seq_id, total)
	i := 0
	for _, part := range parts {
		for _, token := range part.Tokens {
			tokens[i], places[i], wanted[i] = C.llama_token(token), C.llama_pos(b.lengths[part.Sequence]), 0
			counts[i], *sequences[i] = 1, C.llama_seq_id(part.Sequence)
			i, b.lengths[part.Sequence] = i+1, b.lengths[part.Sequence]+1
		}
		if part.Logits != nil {
			wanted[i-1] = 1
		}
	}
	b.batch.n_tokens = C.int32_t(total)
	err := b.session.decode(b.batch)
	i = 0
	for _, part := range parts {
		if i += len(part.Tokens); err == nil && part.Logits != nil {
			var logits []float32
			logits, err = b.session.logits(i - 1)
			copy(part.Logits, logits)
		}
	}
	for i := 0; err != nil && i < len(parts); i++ {
		b.Truncate(parts[i].Sequence, 0)
	}
	return err
}

// Truncate keeps the first tokens of a sequence, and returns how many: none, if the model cannot rewind.
func (b *Batcher) Truncate(sequence, length int) int {
	if length = max(length, 0); length < b.lengths[sequence] && b.session.context != nil {
		memory := C.llama_get_memory(b.session.context)
		if !b.session.model.CanRewind() || !bool(C.llama_memory_seq_rm(memory, C.llama_seq_id(sequence), C.llama_pos(length), -1)) {
			C.llama_memory_seq_rm(memory, C.llama_seq_id(sequence), -1, -1)
			length = 0
		}
		b.lengths[sequence] = length
	}
	return b.lengths[sequence]
}

// Close frees the batcher.
func (b *Batcher) Close() error {
	if b.session.context != nil {
		C.llama_batch_free(b.batch)
	}
	return b.session.Close()
}

// An Embedder turns texts into vectors. It is not safe for concurrent use.
type Embedder struct{ session *Session }

// NewEmbedder pools as the model says, or else by the mean. The options' ContextSize bounds a text.
func (m *Model) NewEmbedder(options SessionOptions) (*Embedder, error) {
	session, err := m.newSession(options, func(params *C.struct_llama_context_params) {
		params.embeddings, params.n_batch, params.n_ubatch = true, params.n_ctx, params.n_ctx
		if pooling := m.metadata(m.metadata("general.architecture") + ".pooling_type"); !slices.Contains([]string{"1", "2", "3"}, pooling) {
			params.pooling_type = C.LLAMA_POOLING_TYPE_MEAN
		}
	})
	if err != nil {
		return nil, err
	}
	session.thread = &m.thread
	return &Embedder{session}, nil
}

// Embed returns a vector of length 1.
func (e *Embedder) Embed(ctx context.Context, tokens []host.Token) ([]float32, error) {
	s := e.session
	if err := s.check(ctx, tokens); err != nil {
		return nil, err
	}
	if memory := C.llama_get_memory(s.context); memory != nil {
		C.llama_memory_clear(memory, false)
	}
	defer s.stop.follow(ctx)()
	if err := s.decodeBatch(tokens); err != nil {
		return nil, err
	}
	pooled := C.llama_get_embeddings_seq(s.context, 0)
	if pooled == nil {
		return nil, errors.New("the model gives no embedding")
	}
	vector, squares := slices.Clone(unsafe.Slice((*float32)(pooled), C.llama_model_n_embd_out(s.model.model))), math.SmallestNonzeroFloat64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	for i, x := range vector {
		vector[i] = float32(float64(x) / math.Sqrt(squares))
	}
	return vector, nil
}

// Close frees the embedder.
func (e *Embedder) Close() error { return e.session.Close() }
