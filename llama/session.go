//go:build llama

package llama

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/wasmsample/wasmsample/host"
)

// A Session decodes one sequence. It is not safe for concurrent use.
type Session struct {
	decoder *decoder
	options SessionOptions
	// tokens is the sequence. After Truncate, the decoder may hold only the first of them.
	tokens    []host.Token
	shortlist *shortlist // nil if rows are whole
	// rows is what Append returns. It is kept so that Append need not allocate it.
	rows [][]float32
	// failure is set once the session cannot go on.
	failure error
}

// NewSession starts an empty sequence.
func (m *Model) NewSession(options SessionOptions) (*Session, error) {
	if options.Shortlist < 0 {
		return nil, fmt.Errorf("the shortlist's length %d is negative", options.Shortlist)
	}
	options.ContextSize = cmp.Or(options.ContextSize, m.ContextSize())
	d, err := m.newDecoder(options, nil)
	if err != nil {
		return nil, err
	}
	shortlist, err := attachShortlist(d, options.Shortlist)
	if err != nil {
		d.close()
		return nil, err
	}
	return &Session{decoder: d, options: options, shortlist: shortlist}, nil
}

// Len returns how many tokens the session holds.
func (s *Session) Len() int { return len(s.tokens) }

// Room returns how many more tokens fit.
func (s *Session) Room() int { return s.options.ContextSize - len(s.tokens) }

// Decode is [Session.Append] for one row: it returns the logits for the next token.
func (s *Session) Decode(ctx context.Context, tokens []host.Token) ([]float32, error) {
	rows, err := s.Append(ctx, tokens, 1)
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// Append adds tokens to the sequence, and returns the logits that follow each of the last rowCount
// of them. The rows may be llama.cpp's own memory. They are read-only, and are valid until the next
// Append, Decode or Close. A session that fails or is cancelled part-way cannot go on.
func (s *Session) Append(ctx context.Context, tokens []host.Token, rowCount int) ([][]float32, error) {
	if s.failure != nil {
		return nil, s.failure
	}
	if err := s.decoder.check(tokens, rowCount, s.Room()); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if rowCount > 1 && s.shortlist != nil {
		// The back end shortlists one row of a batch, and a batch for each row would cost far more
		// than whole rows do. Each change of sampler rebuilds llama.cpp's graphs, so this one lasts.
		s.shortlist.detach(s.decoder)
		s.shortlist = nil
		s.options.Shortlist = 0
	}
	stopWatching := s.decoder.stop.watch(ctx)
	defer stopWatching()

	s.tokens = append(s.tokens, tokens...)
	clear(s.rows)
	s.rows = s.rows[:0]
	for s.decodedLen() < len(s.tokens) {
		err := s.decodeNextBatch(rowCount)
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		if err != nil {
			s.failure = err
			return nil, err
		}
	}
	return s.rows, nil
}

func (s *Session) decodedLen() int { return s.decoder.sequences[0].length }

// decodeNextBatch decodes as many tokens as one batch takes. It adds to s.rows the logits of those
// that are among the sequence's last rowCount.
func (s *Session) decodeNextBatch(rowCount int) error {
	d := s.decoder
	pending := s.tokens[s.decodedLen():]
	d.saveCheckpointIfDue(0)
	count := d.tokensBeforeCheckpoint(0, min(len(pending), d.batchSize))
	remaining := len(pending) - count
	batchRows := min(max(rowCount-remaining, 0), count)
	if _, err := d.add(0, pending[:count], batchRows); err != nil {
		return err
	}
	if err := d.process(); err != nil {
		return err
	}
	for index := count - batchRows; index < count; index++ {
		row, err := s.readRow(index)
		if err != nil {
			return err
		}
		if remaining > 0 {
			row = slices.Clone(row) // the next batch overwrites llama.cpp's
		}
		s.rows = append(s.rows, row)
	}
	return nil
}

func (s *Session) readRow(index int) ([]float32, error) {
	if s.shortlist != nil {
		return s.shortlist.read(s.decoder, index)
	}
	return s.decoder.logits(index)
}

// Truncate keeps the first length tokens. A recurrent or hybrid model goes back to a checkpoint, and
// the next Append first decodes the tokens which follow that.
func (s *Session) Truncate(length int) error {
	if s.failure != nil {
		return s.failure
	}
	if length < 0 || length > len(s.tokens) {
		return fmt.Errorf("cannot keep %d tokens of %d", length, len(s.tokens))
	}
	s.tokens = s.tokens[:length]
	s.decoder.truncate(0, length)
	return nil
}

// Fork returns an independent session that holds the same tokens. It copies llama.cpp's state, and
// decodes nothing. The new session takes as much memory as this one.
func (s *Session) Fork(ctx context.Context) (*Session, error) {
	if s.failure != nil {
		return nil, s.failure
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	fork, err := s.decoder.model.NewSession(s.options)
	if err != nil {
		return nil, err
	}
	if err := fork.decoder.copyMemory(s.decoder); err != nil {
		fork.Close()
		return nil, err
	}
	fork.tokens = slices.Clone(s.tokens)
	return fork, nil
}

// Close frees the session. Closing it again does nothing.
func (s *Session) Close() error {
	s.decoder.close()
	if s.shortlist != nil {
		s.shortlist.free()
		s.shortlist = nil
	}
	s.rows = nil
	s.failure = errClosed
	return nil
}
