//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
)

// A Session decodes one sequence. It is not safe for concurrent use.
type Session struct {
	model        *Model
	context      *C.struct_llama_context
	thread       *decodeThread // nil to decode on the caller's
	stop         stopFlag
	room, length int
	best         *shortlist
	failure      error
}

const maxThreads = C.GGML_MAX_N_THREADS

// NewSession starts an empty sequence.
func (m *Model) NewSession(options SessionOptions) (*Session, error) {
	return m.newSession(options, func(*C.struct_llama_context_params) {})
}

func (m *Model) newSession(options SessionOptions, adjust func(*C.struct_llama_context_params)) (*Session, error) {
	switch {
	case m.model == nil || m.vocabOnly:
		return nil, errors.New("the model's weights are not loaded")
	case bool(C.llama_model_has_encoder(m.model)) || !bool(C.llama_model_has_decoder(m.model)) || bool(C.llama_model_is_diffusion(m.model)):
		return nil, errors.New("the model is not a decoder that writes one token after another")
	case options.ContextSize < 0 || options.ContextSize > math.MaxInt32/2:
		return nil, fmt.Errorf("the context size %d is out of range", options.ContextSize)
	case options.Threads < 0 || options.Threads > maxThreads:
		return nil, fmt.Errorf("the number of threads must be from 0 to %d", maxThreads)
	case options.Shortlist < 0:
		return nil, fmt.Errorf("the shortlist's length %d is negative", options.Shortlist)
	}
	s := &Session{model: m, room: cmp.Or(options.ContextSize, m.ContextSize())}
	params := C.llama_context_default_params()
	params.n_ctx = C.uint32_t(s.room)
	params.n_threads = C.int32_t(cmp.Or(options.Threads, defaultThreads()))
	params.n_threads_batch = params.n_threads
	params.swa_full = true // a sliding window that forgot its start could not be rewound
	adjust(&params)
	if cause, ok := explain(func() bool {
		s.context = C.llama_init_from_model(m.model, params)
		return s.context != nil
	}); !ok {
		return nil, fmt.Errorf("cannot make a context of %d tokens: %s", s.room, cause)
	}
	m.sessions.Add(1)
	s.stop = newStopFlag()
	s.stop.stopsDecode(s.context)
	if len(m.adapters) > 0 && C.llama_set_adapters_lora(s.context, &m.adapters[0], C.size_t(len(m.adapters)), &m.scales[0]) != 0 {
		return nil, errors.Join(errors.New("cannot apply the adapters"), s.Close())
	}
	s.best = newShortlist(options.Shortlist, m.Size())
	if err := s.best.attach(s.context); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// defaultThreads assumes that a machine with many CPUs has two to a core. Decoding is bound by
// memory, and slows down when threads share a core.
func defaultThreads() int {
	cpus := runtime.GOMAXPROCS(0)
	return min(max(min(cpus, 4), cpus/2), maxThreads)
}

// Room returns how many more tokens fit.
func (s *Session) Room() int { return s.room }

// Decode appends tokens to the sequence and returns the logits for the next one. They are
// llama.cpp's own memory, read-only and good until the next Decode or Close. A session that
// fails or is cancelled part-way cannot go on.
func (s *Session) Decode(ctx context.Context, tokens []host.Token) ([]float32, error) {
	if err := s.check(ctx, tokens); err != nil {
		return nil, err
	}
	defer s.stop.follow(ctx)()
	for batch := range slices.Chunk(tokens, int(C.llama_n_batch(s.context))) {
		if s.failure = cmp.Or(s.decodeBatch(batch), ctx.Err()); s.failure != nil {
			s.failure = cmp.Or(ctx.Err(), s.failure)
			return nil, s.failure
		}
		s.room, s.length = s.room-len(batch), s.length+len(batch)
	}
	if s.best != nil {
		return s.best.read(s.context)
	}
	return s.logits(-1)
}

func (s *Session) check(ctx context.Context, tokens []host.Token) error {
	switch bad := slices.IndexFunc(tokens, func(t host.Token) bool { return !s.model.words.Has(t) }); {
	case s.failure != nil:
		return s.failure
	case len(tokens) == 0:
		return errors.New("there are no tokens to decode")
	case bad >= 0:
		return fmt.Errorf("token %d is outside the vocabulary", tokens[bad])
	case len(tokens) > s.room:
		return fmt.Errorf("%w: %d tokens do not fit in the %d left", ErrContextFull, len(tokens), s.room)
	}
	return ctx.Err()
}

// logits returns those after one token of the last batch.
func (s *Session) logits(index int) ([]float32, error) {
	logits := C.llama_get_logits_ith(s.context, C.int32_t(index))
	if logits == nil {
		return nil, errors.New("the model gives no logits; it may be an embedding model")
	}
	return unsafe.Slice((*float32)(logits), s.model.Size()), nil
}

// Rewind drops the last tokens, if [Model.CanRewind]. There are no logits until the next Decode.
func (s *Session) Rewind(count int) error {
	switch {
	case s.failure != nil:
		return s.failure
	case count < 0 || count > s.length:
		return fmt.Errorf("cannot drop %d tokens of %d", count, s.length)
	case !s.model.CanRewind() || !bool(C.llama_memory_seq_rm(C.llama_get_memory(s.context), 0, C.llama_pos(s.length-count), -1)):
		return errors.New("the model keeps no earlier state to go back to")
	}
	s.room, s.length = s.room+count, s.length-count
	return nil
}

func (s *Session) decodeBatch(tokens []host.Token) error {
	var pinner runtime.Pinner // the batch holds the pointer
	defer pinner.Unpin()
	pinner.Pin(&tokens[0])
	return s.decode(C.llama_batch_get_one((*C.llama_token)(&tokens[0]), C.int32_t(len(tokens))))
}

func (s *Session) decode(batch C.struct_llama_batch) error {
	status, err := s.thread.decode(s.context, batch)
	if err == nil && status != 0 {
		return fmt.Errorf("decoding failed with status %d: %s", status, takeLoggedError())
	}
	return err
}

// Close frees the session.
func (s *Session) Close() error {
	if s.context != nil {
		C.llama_free(s.context)
		s.stop.free()
		s.best.free()
		s.model.sessions.Add(-1)
		s.context, s.failure = nil, errors.New("the session is closed")
	}
	return nil
}
