package host

import (
	"context"
	"errors"
)

// ErrCannotRewind is wrapped by the error of a [Rewinder] whose [Env] lacks CanRewind.
var ErrCannotRewind = errors.New("takes tokens back, and this host cannot rewind")

// A Rewinder is a stage that can take back generated tokens. It needs a [Tape].
type Rewinder interface {
	// RewindDepth is the most tokens that the stage takes back at once, or 0 if it never does.
	RewindDepth() int
	// TakeBack is called once after each Accept. It returns how many of the last tokens to take
	// back, that one included, or 0.
	TakeBack() int
}

// RewindDepth implements [Rewinder], with the greatest depth of any stage.
func (ch *Chain) RewindDepth() int { return ch.maxOverRewinders(Rewinder.RewindDepth) }

// TakeBack implements [Rewinder], with the most that any stage asks for.
func (ch *Chain) TakeBack() int { return ch.maxOverRewinders(Rewinder.TakeBack) }

func (ch *Chain) maxOverRewinders(ask func(Rewinder) int) (most int) {
	for _, l := range ch.links {
		if rewinder, ok := l.stage.(Rewinder); ok {
			most = max(most, ask(rewinder))
		}
	}
	return most
}

// A Tape generates tokens with a chain whose stages may take some back. Every stage then returns
// to how it was before those tokens, random streams included, and the first of them is banned at
// that position. With no [Rewinder] in the chain, a tape only samples and accepts.
//
// While a tape is in use, tokens must reach the chain only through it.
type Tape struct {
	chain     *Chain
	layout    *layout // the chain's layout when positions was made
	tokens    []Token
	settled   int
	takenBack int
	positions []position // a ring buffer, indexed by the number of tokens before each
}

// A position holds what is needed to pick one token again.
type position struct {
	before Snapshot
	saved  bool    // whether before is current
	bans   []Token // the tokens that were taken back from here
}

// NewTape starts from a chain that has been primed.
func NewTape(chain *Chain) *Tape { return &Tape{chain: chain} }

// Tokens returns what has been generated and kept. It is read-only, and valid until the next Step.
func (t *Tape) Tokens() []Token { return t.tokens }

// Settled counts the tokens, from the first, that can no longer be taken back, and so may be shown.
func (t *Tape) Settled() int { return t.settled }

// TakenBack counts the tokens that were sampled and not kept.
func (t *Tape) TakenBack() int { return t.takenBack }

// Step takes the logits that follow [Tape.Tokens]. It either adds one token and returns 0, or
// drops some from the end and returns how many. The engine must then drop as many from the model.
func (t *Tape) Step(ctx context.Context, logits []float32) (dropped int, err error) {
	if err := t.followLayout(); err != nil {
		return 0, err
	}
	negative := t.chain.candidates.Negative()
	for {
		count, err := t.try(ctx, logits)
		if err != nil || count == 0 {
			return 0, err
		}
		// The count includes the token that was just tried, which is not on the tape.
		dropped = min(count-1, len(t.tokens)-t.settled)
		if dropped > 0 {
			kept := len(t.tokens) - dropped
			firstDropped := t.tokens[kept]
			t.tokens = t.tokens[:kept]
			t.current().ban(firstDropped)
			negative = nil
		}
		t.takenBack += dropped
		t.chain.SetNegative(negative)
		if err := t.chain.Restore(ctx, &t.current().before); err != nil {
			return dropped, err
		}
		if dropped > 0 {
			return dropped, nil
		}
	}
}

// try adds a token, or else says how many to take back.
func (t *Tape) try(ctx context.Context, logits []float32) (takeBack int, err error) {
	var bans []Token
	if len(t.positions) > 0 {
		current := t.current()
		bans = current.bans
		if !current.saved {
			if err := t.chain.Snapshot(ctx, &current.before); err != nil {
				return 0, err
			}
			current.saved = true
		}
	}
	token, err := t.chain.sample(ctx, logits, bans)
	if len(bans) > 0 && len(t.tokens) > t.settled && errors.Is(err, ErrNoCandidates) {
		// Every token is banned here, so take back this position and the token that led to it.
		return 2, nil
	}
	if err != nil {
		return 0, err
	}
	if err := t.chain.Accept(ctx, token); err != nil {
		return 0, err
	}
	if len(t.positions) == 0 {
		t.tokens = append(t.tokens, token)
		t.settled = len(t.tokens)
		return 0, nil
	}
	takeBack = t.chain.TakeBack()
	if takeBack > 0 {
		t.current().ban(token)
		t.takenBack++
		return takeBack, nil
	}
	t.tokens = append(t.tokens, token)
	t.settled = max(t.settled, len(t.tokens)+1-len(t.positions))
	next := t.current()
	next.saved = false
	next.bans = next.bans[:0]
	return 0, nil
}

// current returns the position of the next token.
func (t *Tape) current() *position { return &t.positions[len(t.tokens)%len(t.positions)] }

func (p *position) ban(token Token) { p.bans = append(p.bans, token) }

// followLayout settles every token if stages were added or removed, since no snapshot then fits.
func (t *Tape) followLayout() error {
	if t.layout == t.chain.layout {
		return nil
	}
	err := t.Close()
	t.layout = t.chain.layout
	t.positions = make([]position, t.chain.RewindDepth())
	return err
}

// Close settles every token, and frees the snapshots. It leaves the chain open.
func (t *Tape) Close() error {
	var errs []error
	for i := range t.positions {
		errs = append(errs, t.positions[i].before.Close())
	}
	t.layout = nil
	t.positions = nil
	t.settled = len(t.tokens)
	return errors.Join(errs...)
}
