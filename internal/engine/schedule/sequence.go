package schedule

import (
	"context"
	"fmt"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/llama"
)

// A Sequence is a generate.Decoder, for one goroutine. After an error it can only be closed.
type Sequence struct {
	scheduler *Scheduler
	account   *account
	admission chan struct{}
	answer    chan error
	logits    []float32

	// The rest are under the scheduler's lock.
	hint     []host.Token
	admitted bool
	slot     *slot
	tokens   []host.Token
	// decoded is how many of the tokens its slot is known to hold.
	decoded int
	reused  int
	asking  bool
	job     func() error // what it asks for, in place of logits
	// answered is when it last got logits, and slow is set if it then missed the wait for the next batch.
	answered time.Time
	slow     bool
	fresh    bool // its slot has not yet been matched to its tokens
	noReuse  bool
	// stalled is set from when it loses its slot by idling until its tokens have been decoded again.
	stalled bool
}

// Wait returns once the sequence has left the queue.
func (q *Sequence) Wait(ctx context.Context) error {
	select {
	case <-q.admission:
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	case <-q.scheduler.stopped:
		return errClosed
	}
}

// Decode appends tokens, and lends the logits for the next one until it is called again.
func (q *Sequence) Decode(ctx context.Context, tokens []host.Token) ([]float32, error) {
	if len(tokens) == 0 || len(tokens) > q.Room() {
		return nil, fmt.Errorf("%w: %d tokens do not fit in the %d left", llama.ErrContextFull, len(tokens), q.Room())
	}
	if q.logits == nil {
		q.logits = make([]float32, q.scheduler.options.VocabSize)
	}
	return q.logits, q.ask(ctx, func() { q.tokens = append(q.tokens, tokens...) })
}

// Run takes a turn between two batches for other work on the model. If ctx ends first, the work may
// still be under way.
func (q *Sequence) Run(ctx context.Context, job func() error) error {
	return q.ask(ctx, func() { q.job = job })
}

func (q *Sequence) ask(ctx context.Context, prepare func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	q.scheduler.change(func() {
		prepare()
		q.asking, q.slow = true, time.Since(q.answered) > q.scheduler.grace && q.decoded > 0
	})
	select {
	case err := <-q.answer:
		return err
	case <-ctx.Done():
		q.Close()
		return ctx.Err()
	case <-q.scheduler.stopped:
		return errClosed
	}
}

// Room returns how many more tokens fit.
func (q *Sequence) Room() int { return q.scheduler.options.ContextSize - len(q.tokens) }

// Rewind drops the last tokens.
func (q *Sequence) Rewind(count int) error {
	if count < 0 || count > len(q.tokens) {
		return fmt.Errorf("cannot drop %d tokens of %d", count, len(q.tokens))
	}
	q.scheduler.change(func() {
		q.tokens = q.tokens[:len(q.tokens)-count]
		q.decoded = min(q.decoded, len(q.tokens))
	})
	return nil
}

// DecodeAfresh keeps it from reusing an earlier prompt, which changes the rounding.
func (q *Sequence) DecodeAfresh() { q.scheduler.change(func() { q.noReuse = true }) }

// Reused counts the tokens of its prompt that did not have to be decoded.
func (q *Sequence) Reused() (count int) {
	q.scheduler.change(func() { count = q.reused })
	return count
}

// Close gives up its place. Closing again does nothing.
func (q *Sequence) Close() { q.scheduler.change(func() { q.scheduler.remove(q) }) }

func (q *Sequence) unseat() {
	if q.slot != nil {
		q.slot.holder, q.slot, q.decoded = nil, nil, 0
		q.account.seated--
	}
}
