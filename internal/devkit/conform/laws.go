package conform

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/host/wasm"
)

// lacksTokens reports whether a plugin gave up, or banned all that was left.
func lacksTokens(err error) bool {
	fault, ok := errors.AsType[*wasm.Fault](err)
	return errors.Is(err, host.ErrNoCandidates) || ok && fault.Cause == wasm.Failed && fault.Call == abi.ExportApply
}

func (s *suite) checkAnswers() (string, error) {
	detail, afterCuts := s.answers()
	if !lacksTokens(afterCuts) {
		return detail, afterCuts
	}
	s.headOnly, s.script = true, newScript(s.Vocab, []lead{uncut})
	if _, err := s.answers(); err != nil && !isWarning(err) {
		return "", err
	}
	return "", warning("tell its users to put it before any cut; or, if it enforces no rule, keep the best candidate",
		"it works only before any cut, so the other checks make none: %v", afterCuts)
}

func (s *suite) answers() (string, error) {
	t, err := s.begin(s.factory, s.script.prompt, nil)
	idle, selections, acted := &trial{ctx: s.ctx, selected: -1}, 0, false
	for i := 0; err == nil && i < scriptLength; i++ {
		err = cmp.Or(t.play(s.script.steps[i]), idle.deal(s.script.steps[i]))
		if t.selected >= 0 {
			selections++
		}
		acted = acted || err != nil || difference(t, idle) != ""
	}
	switch declared := s.about.Selects; {
	case err != nil:
		return "", err
	case declared == nil:
	case *declared && selections < scriptLength:
		return "", failing("select a token in every call, after the last change to the candidates; or do not declare `selects`",
			"it declares that it selects, but did so for %d of %d tokens", selections, scriptLength)
	case !*declared && selections > 0:
		return "", failing("declare `selects`, or a manifest that ends with it is refused", "it selects a token, but declares that it does not")
	}
	if !acted {
		return "", warning("give --params under which it acts; if it should have, see that its functions are exported",
			"it never changed, selected or took back a token, so the other checks show little")
	}
	return fmt.Sprintf("%d sound answers, before and after cuts", scriptLength), nil
}

// lockstep plays the same steps in each trial, and holds the others to the first.
func lockstep(steps []step, situation, advice string, want *trial, others ...*trial) error {
	for i, next := range steps {
		if err := want.play(next); err != nil {
			return err
		}
		for _, got := range others {
			if err := got.play(next); err != nil {
				return fmt.Errorf("%s, %w", situation, err)
			}
			if found := difference(got, want); found != "" {
				return failing(advice, "%s, at token %d, %s", situation, i+1, found)
			}
		}
	}
	return nil
}

func (s *suite) pair(prompt []host.Token, steps []step) (want, got *trial, err error) {
	want, err = s.begin(s.factory, prompt, steps)
	if err == nil {
		got, err = s.begin(s.factory, prompt, steps)
	}
	return want, got, err
}

// The sandbox leaves a plugin no clock or entropy. What can still differ between two runs is the
// p that an earlier stage happened to leave in the records.
func (s *suite) checkDeterminism() (string, error) {
	want, got, err := s.pair(s.script.prompt, nil)
	for i := 0; err == nil && i < scriptLength; i++ {
		next := s.script.steps[i]
		err = cmp.Or(want.deal(next), got.deal(next))
		want.candidates.Records()
		got.candidates.Softmax()
		err = cmp.Or(err, want.answer(next), got.answer(next))
		if err == nil && difference(got, want) != "" {
			err = failing("call softmax before reading `p`, and draw only from the host's random stream",
				"with the same seed and logits, and a softmax before it, at token %d %s", i+1, difference(got, want))
		}
	}
	return "two instances agree", err
}

// stateAdvice is for a plugin that breaks a law of state.
func (s *suite) stateAdvice(withState string) string {
	const draws = "; and draw only from the host's random stream, not the language's"
	if s.about.HasState {
		return withState + draws
	}
	return "it remembers something between tokens, so make it stateful: export init, reset and clone" + draws
}

// detour is unlike any part of the script. Its length is prime, so that a counter is unlikely to come round.
func (s *suite) detour() []step {
	steps := slices.Clone(s.script.steps[:37])
	slices.Reverse(steps)
	return steps
}

func (s *suite) checkReset() (string, error) {
	for _, prompt := range [][]host.Token{nil, s.script.prompt} { // a prompt can hide what was left
		want, got, err := s.pair(prompt, nil)
		if err == nil {
			err = cmp.Or(got.play(s.detour()...), got.Reset(s.ctx), got.prime(prompt))
		}
		if err == nil {
			err = lockstep(s.script.steps, "after a reset", s.stateAdvice("make reset undo all that apply and accept change"), want, got)
		}
		if err != nil {
			return "", err
		}
	}
	return "it replays a fresh instance", nil
}

// forks are the numbers of tokens after which a state is saved.
var forks = []int{0, 1, 43}

func (s *suite) checkClone() (string, error) {
	for _, at := range forks {
		want, original, err := s.pair(s.script.prompt, s.script.steps[:at])
		if err != nil {
			return "", err
		}
		clone, err := s.adopt(original.Clone(s.ctx))
		if err == nil {
			err = lockstep(s.script.steps[at:], fmt.Sprintf("after a clone at token %d", at),
				s.stateAdvice("make clone save all that apply and accept change, and change nothing itself; make init read all of it back"), want, clone, original)
		}
		if err != nil {
			return "", err
		}
	}
	return "a clone and its original both go on unchanged", nil
}

func (s *suite) checkRestore() (string, error) {
	for _, at := range forks {
		want, got, err := s.pair(s.script.prompt, s.script.steps[:at])
		if err != nil {
			return "", err
		}
		saver := got.Stage.(host.Snapshotter)
		state, err := saver.SaveState(s.ctx, nil)
		if err == nil {
			err = cmp.Or(got.play(s.detour()...), saver.RestoreState(s.ctx, state))
		}
		if err == nil {
			err = lockstep(s.script.steps[at:], fmt.Sprintf("after going back to token %d", at),
				s.stateAdvice("init is called again on a used instance, so make it replace the whole state, even when given an empty one"), want, got)
		}
		if err != nil {
			return "", err
		}
	}
	return "it goes back to a snapshot", nil
}

// A selector's pick depends on the order, as llama.cpp's does. What any other stage keeps should not.
func (s *suite) checkOrder() (string, error) {
	want, got, err := s.pair(s.script.prompt, nil)
	for i := 0; err == nil && i < scriptLength; i++ {
		sorted := s.script.steps[i]
		sorted.before = lead{sorted.before.name, func(c *host.Candidates) {
			s.script.steps[i].before.run(c)
			c.Sort()
		}}
		err = cmp.Or(want.play(sorted), got.play(s.script.steps[i]))
		if got.selected >= 0 {
			return "it selects, so the order may matter", err
		} else if err == nil && distance(got, want) > tolerance {
			err = warning("candidates may come in any order: sort them, or ask the host for the best",
				"it keeps other tokens if they come unsorted: at token %d, %s", i+1, difference(got, want))
		}
	}
	return "the same from sorted and unsorted candidates", err
}

func (s *suite) checkRewinding() (string, error) {
	stage, err := s.factory(s.ctx, seed)
	if err != nil {
		return "", err
	}
	chain := host.NewChain(s.env(s.Vocab), seed)
	defer chain.Close()
	dist, err := native.New("dist", nil, host.Env{}, seed)
	err = cmp.Or(chain.Add(stage), err, chain.Add(dist), chain.Prime(s.ctx, s.script.prompt))
	tape := host.NewTape(chain)
	defer tape.Close()
	for err == nil && len(tape.Tokens()) < scriptLength {
		_, err = tape.Step(s.ctx, s.script.steps[len(tape.Tokens())].row)
	}
	return fmt.Sprintf("it takes back %d tokens in generating %d", tape.TakenBack(), scriptLength), err
}
