package conform

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/wasmsample/wasmsample/host"
)

// A trial is one stage in one sequence. A stage that has faulted repeats its error, so a run of
// calls can be checked at its end.
type trial struct {
	host.Stage
	ctx        context.Context
	candidates host.Candidates
	selected   host.Token // in the last step, or -1
	takeBack   int        // asked for in the last step
	tokens     int
}

func (s *suite) adopt(stage host.Stage, err error) (*trial, error) {
	if err != nil {
		return nil, err
	}
	s.trials = append(s.trials, &trial{Stage: stage, ctx: s.ctx})
	return s.trials[len(s.trials)-1], nil
}

// begin starts a sequence, and plays some steps of it.
func (s *suite) begin(factory host.Factory, prompt []host.Token, steps []step) (*trial, error) {
	t, err := s.adopt(factory(s.ctx, seed))
	if err != nil {
		return nil, err
	}
	return t, cmp.Or(t.prime(prompt), t.play(steps...))
}

func (t *trial) prime(prompt []host.Token) error {
	if primer, ok := t.Stage.(host.Primer); ok {
		return primer.Prime(t.ctx, prompt)
	}
	for _, token := range prompt {
		if err := t.Accept(t.ctx, token); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) play(steps ...step) error {
	for _, next := range steps {
		if err := cmp.Or(t.deal(next), t.answer(next)); err != nil {
			return fmt.Errorf("token %d, %s: %w", t.tokens, next.before.name, err)
		}
	}
	return nil
}

// deal and answer are the host's part of a step and the stage's.
func (t *trial) deal(next step) error {
	t.tokens++
	err := t.candidates.Reset(next.row)
	next.before.run(&t.candidates)
	return err
}

func (t *trial) answer(next step) error {
	if err := cmp.Or(t.Apply(t.ctx, &t.candidates), t.candidates.Err()); err != nil {
		return err
	}
	t.selected = -1
	if selected, ok := t.candidates.Selected(); ok {
		t.selected, next.token = selected, selected
	}
	err := t.Accept(t.ctx, next.token)
	if rewinder, ok := t.Stage.(host.Rewinder); ok {
		t.takeBack = rewinder.TakeBack()
	}
	return err
}

// left returns the unbanned candidates of the last step, in their order.
func (t *trial) left() []host.Record {
	return slices.DeleteFunc(slices.Clone(t.candidates.Records()), func(r host.Record) bool { return math.IsInf(float64(r.Logit), -1) })
}

// difference says how the last step of got differs from that of want, or returns "".
func difference(got, want *trial) string {
	a, b := got.left(), want.left()
	switch {
	case got.selected != want.selected:
		return fmt.Sprintf("it selected %s, not %s", selection(got), selection(want))
	case got.takeBack != want.takeBack:
		return fmt.Sprintf("it took back %d tokens, not %d", got.takeBack, want.takeBack)
	case len(a) != len(b):
		return fmt.Sprintf("it left %d candidates, not %d", len(a), len(b))
	}
	for i := range a {
		if a[i].ID != b[i].ID {
			return fmt.Sprintf("candidate %d was token %d, not %d", i, a[i].ID, b[i].ID)
		} else if a[i].Logit != b[i].Logit {
			return fmt.Sprintf("token %d had the logit %v, not %v", a[i].ID, a[i].Logit, b[i].Logit)
		}
	}
	return ""
}

func selection(t *trial) string {
	if t.selected < 0 {
		return "nothing"
	}
	return fmt.Sprint("token ", t.selected)
}
