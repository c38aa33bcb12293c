package host

import (
	"context"
	"errors"
)

// ErrCannotRewind is wrapped by the error of a [Rewinder] whose [Env] lacks CanRewind.
var ErrCannotRewind = errors.New("takes tokens back, and this host cannot rewind")

// A Rewinder is a stage that can take back generated tokens. It needs a [Tape].
type Rewinder interface {
	// RewindDepth is the most tokens that it takes back at once, or 0 if it never does.
	RewindDepth() int
	// TakeBack is called once after each Accept. It returns how many of the last tokens to take
	// back, that one included, or 0.
	TakeBack() int
}

// RewindDepth implements [Rewinder], with the greatest depth of any stage.
func (ch *Chain) RewindDepth() int { return ch.mostOf(Rewinder.RewindDepth) }

// TakeBack implements [Rewinder], with the most that any stage asks for.
func (ch *Chain) TakeBack() int { return ch.mostOf(Rewinder.TakeBack) }

func (ch *Chain) mostOf(ask func(Rewinder) int) (most int) {
	for _, l := range ch.links {
		if rewinder, ok := l.stage.(Rewinder); ok {
			most = max(most, ask(rewinder))
		}
	}
	return most
}

// A Tape generates tokens with a chain whose stages may take some back. Every stage then returns
// to how it was before those tokens, random streams included, and the first of them is banned at
// that place. With no [Rewinder] in the chain, a tape only samples and accepts.
//
// While a tape is in use, tokens must reach the chain only through it.
type Tape struct {
	chain   *Chain
	layout  *layout // of the chain, as of the places
	tokens  []Token
	settled int
	taken   int
	places  []place // a ring, by the index of a token
}

// A place is what it takes to pick one token again.
type place struct {
	before Snapshot
	saved  bool
	bans   []Token
}

// NewTape starts from a chain that has been primed.
func NewTape(chain *Chain) *Tape { return &Tape{chain: chain} }

// Tokens returns what has been generated and kept. It is read-only, and good until the next Step.
func (t *Tape) Tokens() []Token { return t.tokens }

// Settled counts the tokens, from the first, that can no longer be taken back, and so may be shown.
func (t *Tape) Settled() int { return t.settled }

// TakenBack counts the tokens that were sampled and not kept.
func (t *Tape) TakenBack() int { return t.taken }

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
			t.tokens = t.tokens[:len(t.tokens)-dropped]
			t.here().bans = append(t.here().bans, t.tokens[:len(t.tokens)+1][len(t.tokens)])
			negative = nil
		}
		t.taken += dropped
		t.chain.SetNegative(negative)
		if err := t.chain.Restore(ctx, &t.here().before); err != nil || dropped > 0 {
			return dropped, err
		}
	}
}

// try adds a token, or else says how many to take back.
func (t *Tape) try(ctx context.Context, logits []float32) (takeBack int, err error) {
	var bans []Token
	if len(t.places) > 0 {
		here := t.here()
		bans = here.bans
		if !here.saved {
			if err := t.chain.Snapshot(ctx, &here.before); err != nil {
				return 0, err
			}
			here.saved = true
		}
	}
	token, err := t.chain.sample(ctx, logits, bans)
	if len(bans) > 0 && len(t.tokens) > t.settled && errors.Is(err, ErrNoCandidates) {
		return 2, nil // a dead end, so the token that led here goes too
	}
	if err == nil {
		err = t.chain.Accept(ctx, token)
	}
	if err != nil {
		return 0, err
	}
	if len(t.places) == 0 {
		t.tokens, t.settled = append(t.tokens, token), len(t.tokens)+1
		return 0, nil
	}
	takeBack = t.chain.TakeBack()
	if takeBack > 0 {
		t.here().bans, t.taken = append(t.here().bans, token), t.taken+1
		return takeBack, nil
	}
	t.tokens = append(t.tokens, token)
	t.settled = max(t.settled, len(t.tokens)+1-len(t.places))
	t.here().saved, t.here().bans = false, t.here().bans[:0]
	return 0, nil
}

func (t *Tape) here() *place { return &t.places[len(t.tokens)%len(t.places)] }

// followLayout settles every token if stages were added or removed, since no snapshot then fits.
func (t *Tape) followLayout() error {
	if t.layout == t.chain.layout {
		return nil
	}
	err := t.Close()
	t.layout, t.places = t.chain.layout, make([]place, t.chain.RewindDepth())
	return err
}

// Close settles every token, and frees the snapshots. It leaves the chain open.
func (t *Tape) Close() error {
	var errs []error
	for i := range t.places {
		errs = append(errs, t.places[i].before.Close())
	}
	t.layout, t.places, t.settled = nil, nil, len(t.tokens)
	return errors.Join(errs...)
}
