//go:build llama

package llama

/*
#include <llama.h>

// Returns the last token's index in the batch, or a negative number.
static int32_t add_tokens(struct llama_batch_ext *batch, llama_seq_id sequence, llama_pos position,
		const llama_token *tokens, int32_t count, int32_t outputs) {
	int32_t index = -1;
	for (int32_t i = 0; i < count; i++, position++) {
		index = llama_batch_ext_add_token(batch, sequence, tokens[i]);
		if (index < 0) break;
		llama_batch_ext_set_pos(batch, index, &position);
		llama_batch_ext_set_output_logits(batch, index, i >= count - outputs);
	}
	return index;
}
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
)

const maxThreads = C.GGML_MAX_N_THREADS

var errClosed = errors.New("the session is closed")

// A decoder is a llama.cpp context, and the batch that is being gathered for it. Sessions, batchers
// and embedders each have one.
type decoder struct {
	model     *Model
	context   *C.struct_llama_context // nil once closed
	batch     *C.struct_llama_batch_ext
	stop      stopFlag
	sequences []sequence
}

// A sequence is what is known of one in the context's memory, the batch included.
type sequence struct {
	length      int
	checkpoints checkpoints
}

func (m *Model) newDecoder(options SessionOptions, adjust func(*C.struct_llama_context_params)) (*decoder, error) {
	switch {
	case m.model == nil || m.vocabOnly:
		return nil, errors.New("the model's weights are not loaded")
	case bool(C.llama_model_has_encoder(m.model)) || !bool(C.llama_model_has_decoder(m.model)) || bool(C.llama_model_is_diffusion(m.model)):
		return nil, errors.New("the model is not a decoder that writes one token after another")
	case options.ContextSize < 0 || options.ContextSize > math.MaxInt32/2:
		return nil, fmt.Errorf("the context size %d is out of range", options.ContextSize)
	case options.Threads < 0 || options.Threads > maxThreads:
		return nil, fmt.Errorf("the number of threads must be from 0 to %d", maxThreads)
	}
	params := C.llama_context_default_params()
	params.n_ctx = C.uint32_t(cmp.Or(options.ContextSize, m.ContextSize()))
	params.n_threads = C.int32_t(cmp.Or(options.Threads, defaultThreads()))
	params.n_threads_batch = params.n_threads
	params.swa_full = true // a sliding window that forgot its start could not be rewound
	adjust(&params)

	d := &decoder{model: m, sequences: make([]sequence, params.n_seq_max)}
	cause, ok := explain(func() bool {
		d.context = C.llama_init_from_model(m.model, params)
		return d.context != nil
	})
	if !ok {
		return nil, fmt.Errorf("cannot make a context of %d tokens: %s", params.n_ctx, cause)
	}
	m.sessions.Add(1)
	d.batch, d.stop = C.llama_batch_ext_init(d.context), newStopFlag()
	d.stop.stopsDecode(d.context)
	if len(m.adapters) > 0 && C.llama_set_adapters_lora(d.context, &m.adapters[0], C.size_t(len(m.adapters)), &m.scales[0]) != 0 {
		d.close()
		return nil, errors.New("cannot apply the adapters")
	}
	return d, nil
}

// defaultThreads assumes that a machine with many CPUs has two to a core. Decoding is bound by
// memory, and slows down when threads share a core.
func defaultThreads() int {
	cpus := runtime.GOMAXPROCS(0)
	return min(max(min(cpus, 4), cpus/2), maxThreads)
}

// check refuses tokens that cannot be decoded in the room that is left.
func (d *decoder) check(tokens []host.Token, room int) error {
	bad := slices.IndexFunc(tokens, func(t host.Token) bool { return !d.model.words.Has(t) })
	switch {
	case d.context == nil:
		return errClosed
	case len(tokens) == 0:
		return errors.New("there are no tokens to decode")
	case bad >= 0:
		return fmt.Errorf("token %d is outside the vocabulary", tokens[bad])
	case len(tokens) > room:
		return fmt.Errorf("%w: %d tokens do not fit in the %d left", ErrContextFull, len(tokens), room)
	}
	return nil
}

// add puts tokens in the batch, asks for the outputs of the last few, and returns the last one's index.
func (d *decoder) add(id int, tokens []host.Token, outputs int) (index int, err error) {
	s := &d.sequences[id]
	index = int(C.add_tokens(d.batch, C.llama_seq_id(id), C.llama_pos(s.length),
		(*C.llama_token)(&tokens[0]), C.int32_t(len(tokens)), C.int32_t(outputs)))
	if index < 0 {
		C.llama_batch_ext_clear(d.batch)
		return 0, fmt.Errorf("llama.cpp refused a token for the batch, with status %d", index)
	}
	s.length += len(tokens)
	return index, nil
}

// process decodes the batch, and empties it. After a failure, the sequences in it must be cleared.
func (d *decoder) process() error {
	defer C.llama_batch_ext_clear(d.batch)
	status, err := d.model.threads.decode(d.context, d.batch)
	if err == nil && status != 0 {
		return fmt.Errorf("decoding failed with status %d: %s", status, takeLoggedError())
	}
	return err
}

// logits returns those after one token of the last batch.
func (d *decoder) logits(index int) ([]float32, error) {
	logits := C.llama_get_logits_ith(d.context, C.int32_t(index))
	if logits == nil {
		return nil, errors.New("the model gives no logits; it may be an embedding model")
	}
	return unsafe.Slice((*float32)(logits), d.model.Size()), nil
}

// truncate keeps at most length tokens of a sequence, and returns how many. That is fewer if the
// model has recurrent state, which can go back only to a checkpoint.
func (d *decoder) truncate(id, length int) int {
	s := &d.sequences[id]
	if length >= s.length || d.context == nil {
		return s.length
	}
	if d.model.hasRecurrentState {
		length = d.restoreCheckpoint(id, length)
	}
	if length > 0 && C.llama_memory_seq_rm(C.llama_get_memory(d.context), C.llama_seq_id(id), C.llama_pos(length), -1) {
		s.length = length
	} else {
		d.clear(id)
	}
	return s.length
}

func (d *decoder) clear(id int) {
	C.llama_memory_seq_rm(C.llama_get_memory(d.context), C.llama_seq_id(id), -1, -1)
	d.sequences[id].length = 0
	d.sequences[id].checkpoints.dropAfter(0)
}

// checkpoint saves a sequence's recurrent state if that is due, and returns how many of its next
// tokens can be decoded before it must be called again. The batch must hold none of that sequence.
func (d *decoder) checkpoint(id, tokens int) int {
	s := &d.sequences[id]
	if !d.model.hasRecurrentState {
		return tokens
	}
	if s.checkpoints.isDue(s.length) {
		// Attention's cache is left out, since it can be cut at any token.
		const flags = C.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
		state := make([]byte, C.llama_state_seq_get_size_ext(d.context, C.llama_seq_id(id), flags))
		size := C.llama_state_seq_get_data_ext(d.context, (*C.uint8_t)(unsafe.SliceData(state)), C.size_t(len(state)), C.llama_seq_id(id), flags)
		if size > 0 { // without it, a rewind only takes longer
			s.checkpoints.add(s.length, state[:size])
		}
	}
	return s.checkpoints.tokensBeforeNext(s.length, tokens)
}

// restoreCheckpoint returns the length of the latest checkpoint within length, or 0.
func (d *decoder) restoreCheckpoint(id, length int) int {
	saved := d.sequences[id].checkpoints.rewind(length)
	if saved.length == 0 {
		return 0
	}
	read := C.llama_state_seq_set_data_ext(d.context, (*C.uint8_t)(&saved.state[0]), C.size_t(len(saved.state)),
		C.llama_seq_id(id), C.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)
	if read == 0 {
		return 0
	}
	return saved.length
}

// close does nothing the second time.
func (d *decoder) close() {
	if d.context != nil {
		C.llama_batch_ext_free(d.batch)
		C.llama_free(d.context)
		d.stop.free()
		d.model.sessions.Add(-1)
		d.context = nil
		clear(d.sequences)
	}
}
