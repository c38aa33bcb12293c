package generate

import (
	"context"
	"errors"
	"fmt"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/engine"
)

// A model keeps a job's two sequences in step. All its errors are of type [ModelError].
type model struct {
	// negative has no sequence and no row in a job without guidance.
	main, negative cursor
}

// A cursor is a sequence with the row that follows its tokens.
type cursor struct {
	sequence engine.Sequence
	row      []float32
	// lastFixed is the last token that cannot be taken back: the prompt's, or a forced one.
	lastFixed host.Token
	// single holds the argument for appending one token, which would otherwise be allocated.
	single [1]host.Token
}

func newModel(job Job) *model {
	return &model{main: cursor{sequence: job.Sequence}, negative: cursor{sequence: job.Negative}}
}

// each runs an operation on the main sequence, and then on the negative one if there is one.
func (m *model) each(operation func(*cursor) error) error {
	if err := operation(&m.main); err != nil {
		return &ModelError{Err: err}
	}
	if m.negative.sequence == nil {
		return nil
	}
	if err := operation(&m.negative); err != nil {
		return &ModelError{Err: fmt.Errorf("the negative sequence: %w", err)}
	}
	return nil
}

func (m *model) decodePrompts(ctx context.Context, prompt, negativePrompt []host.Token) error {
	return m.each(func(c *cursor) error {
		tokens := prompt
		if c == &m.negative {
			tokens = negativePrompt
		}
		if len(tokens) == 0 {
			return errors.New("the prompt has no tokens")
		}
		c.lastFixed = tokens[len(tokens)-1]
		return c.append(ctx, tokens)
	})
}

func (m *model) decodeForced(ctx context.Context, token host.Token) error {
	m.main.lastFixed = token
	m.negative.lastFixed = token
	return m.decode(ctx, token)
}

func (m *model) decode(ctx context.Context, token host.Token) error {
	return m.each(func(c *cursor) error { return c.appendOne(ctx, token) })
}

// rewind drops tokens, and gets the rows that follow the generated tokens that are kept. A sequence gives a row
// only for a token that it appends, so one more token is dropped and appended again.
func (m *model) rewind(ctx context.Context, kept []host.Token, dropped int) error {
	return m.each(func(c *cursor) error {
		if err := c.sequence.Truncate(c.sequence.Len() - dropped - 1); err != nil {
			return err
		}
		if len(kept) == 0 {
			return c.appendOne(ctx, c.lastFixed)
		}
		return c.appendOne(ctx, kept[len(kept)-1])
	})
}

func (m *model) isFull() bool { return m.main.isFull() || m.negative.isFull() }

func (c *cursor) isFull() bool { return c.sequence != nil && c.sequence.Room() == 0 }

func (c *cursor) appendOne(ctx context.Context, token host.Token) error {
	c.single[0] = token
	return c.append(ctx, c.single[:])
}

func (c *cursor) append(ctx context.Context, tokens []host.Token) error {
	rows, err := c.sequence.Append(ctx, tokens, 1)
	if err != nil {
		return err
	}
	c.row = rows[0]
	return nil
}
