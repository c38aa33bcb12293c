package generate

import (
	"cmp"
	"context"

	"github.com/wasmsample/wasmsample/host"
)

// Pending holds how to show each token, until no stage can take it back.
type Pending struct {
	shows []func() error
	shown int
}

// Put replaces what it holds from a step's index on.
func (p *Pending) Put(step Step, show func() error) {
	p.shows = append(p.shows[:step.Index-p.shown], show)
}

// Next shows one token. It suits [Job.Emit].
func (p *Pending) Next(host.Token) error {
	show := p.shows[0]
	p.shows, p.shown = p.shows[1:], p.shown+1
	return show()
}

// A Replay samples rows that no model is there to follow.
type Replay struct {
	chain    *host.Chain
	describe func(Step) (show func() error)
	pending  Pending
	output   stream
}

// NewReplay takes a chain that has been primed. It calls describe just after each token is picked, and
// what that returns once the token has settled.
func NewReplay(chain *host.Chain, describe func(Step) (show func() error)) *Replay {
	r := &Replay{chain: chain, describe: describe}
	r.output = stream{emit: r.pending.Next, tape: host.NewTape(chain)}
	return r
}

// Tokens returns those that are kept so far.
func (r *Replay) Tokens() []host.Token { return r.output.tape.Tokens() }

// Step samples one row. The negative one may be nil.
func (r *Replay) Step(ctx context.Context, logits, negative []float32) (Step, error) {
	r.chain.SetNegative(negative)
	step := Step{Logits: logits, Negative: negative}
	if dropped, err := advance(ctx, r.output.tape, &step); err != nil || dropped > 0 {
		return step, err
	}
	r.pending.Put(step, r.describe(step))
	return step, r.output.flush()
}

// Close shows the tokens that are left.
func (r *Replay) Close() error { return cmp.Or(r.output.tape.Close(), r.output.flush()) }
