package recording

import (
	"context"
	"fmt"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/engine"
)

// Prompt returns the prompt for this package's sequences. They ignore which tokens they get, and give their
// first row for the first token, so it is one arbitrary token.
func Prompt() []host.Token { return []host.Token{0} }

// NewSequence returns a sequence that gives the recording's rows in order, whatever tokens it gets. Truncating it
// goes back to earlier rows.
func (r *Recording) NewSequence() engine.Sequence { return &sequence{recording: r} }

type sequence struct {
	recording *Recording
	length    int
}

func (s *sequence) Append(_ context.Context, tokens []host.Token, rowCount int) ([][]float32, error) {
	if len(tokens) > s.Room() {
		return nil, fmt.Errorf("the recording has only %d rows", len(s.recording.Rows))
	}
	if rowCount < 0 || rowCount > len(tokens) {
		return nil, fmt.Errorf("cannot give %d rows for %d tokens", rowCount, len(tokens))
	}
	s.length += len(tokens)
	rows := make([][]float32, rowCount)
	for i := range rows {
		rows[i] = s.recording.row(s.length - rowCount + i)
	}
	return rows, nil
}

func (s *sequence) Truncate(length int) error {
	if length < 0 || length > s.length {
		return fmt.Errorf("cannot keep %d tokens of %d", length, s.length)
	}
	s.length = length
	return nil
}

func (s *sequence) Fork(context.Context) (engine.Sequence, error) {
	fork := *s
	return &fork, nil
}

func (s *sequence) Len() int     { return s.length }
func (s *sequence) Room() int    { return len(s.recording.Rows) - s.length }
func (s *sequence) Close() error { return nil }
