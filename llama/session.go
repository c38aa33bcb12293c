//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"cmp"
	"context"
	"fmt"

	"github.com/wasmsample/wasmsample/host"
)

// A Session decodes one sequence. It is not safe for concurrent use.
type Session struct {
	decoder *decoder
	size    int
	// tokens is the sequence. After a rewind, the decoder may hold only the first of them.
	tokens  []host.Token
	best    *shortlist
	failure error
}

// NewSession starts an empty sequence.
func (m *Model) NewSession(options SessionOptions) (*Session, error) {
	if options.Shortlist < 0 {
		return nil, fmt.Errorf("the shortlist's length %d is negative", options.Shortlist)
	}
	d, err := m.newDecoder(options, func(*C.struct_llama_context_params) {})
	if err != nil {
		return nil, err
	}
	s := &Session{decoder: d, size: cmp.Or(options.ContextSize, m.ContextSize()), best: newShortlist(options.Shortlist, m.Size())}
	if err := s.best.attach(d.context); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Room returns how many more tokens fit.
func (s *Session) Room() int { return s.size - len(s.tokens) }

// Decode appends tokens to the sequence and returns the logits for the next one. They are
// llama.cpp's own memory, read-only and good until the next Decode or Close. A session that
// fails or is cancelled part-way cannot go on.
func (s *Session) Decode(ctx context.Context, tokens []host.Token) ([]float32, error) {
	if err := cmp.Or(s.failure, s.decoder.check(tokens, s.Room()), ctx.Err()); err != nil {
		return nil, err
	}
	defer s.decoder.stop.follow(ctx)()
	s.tokens = append(s.tokens, tokens...)
	for s.decoder.sequences[0].length < len(s.tokens) {
		err := s.decodeNextBatch()
		s.failure = cmp.Or(ctx.Err(), err)
		if s.failure != nil {
			return nil, s.failure
		}
	}
	if s.best != nil {
		return s.best.read(s.decoder.context)
	}
	return s.decoder.logits(-1)
}

func (s *Session) decodeNextBatch() error {
	d := s.decoder
	rest := s.tokens[d.sequences[0].length:]
	count := d.checkpoint(0, min(len(rest), int(C.llama_n_batch(d.context))))
	outputs := 0
	if count == len(rest) {
		outputs = 1
	}
	if _, err := d.add(0, rest[:count], outputs); err != nil {
		return err
	}
	return d.process()
}

// Rewind drops the last tokens. There are no logits until the next Decode. A recurrent or hybrid
// model goes back to a checkpoint, and that Decode first repeats the tokens which follow it.
func (s *Session) Rewind(count int) error {
	switch {
	case s.failure != nil:
		return s.failure
	case count < 0 || count > len(s.tokens):
		return fmt.Errorf("cannot drop %d tokens of %d", count, len(s.tokens))
	}
	s.tokens = s.tokens[:len(s.tokens)-count]
	s.decoder.truncate(0, len(s.tokens))
	return nil
}

// Close frees the session.
func (s *Session) Close() error {
	s.decoder.close()
	s.best.free()
	s.best, s.failure = nil, errClosed
	return nil
}
