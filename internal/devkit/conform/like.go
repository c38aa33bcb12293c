package conform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/params"
)

// tolerance is the probability that rounding may move, as at the end of a long sum.
const tolerance = 1e-3

func (s *suite) checkLike() (string, error) {
	values, err := s.sharedParams()
	if err != nil {
		return "", err
	}
	twin, err := native.Prepare(s.Like, values, s.env(s.Vocab))
	if err != nil {
		return "", failing("give the plugin's parameters the names that `wasmsample stages "+s.Like+"` shows, and their values with --params", "%s: %v", s.Like, err)
	}
	want, wantErr := s.begin(twin, s.script.prompt, nil)
	got, err := s.begin(s.drawingAsTwin, s.script.prompt, nil)
	if err := cmp.Or(wantErr, err); err != nil {
		return "", err
	}
	advice := fmt.Sprintf("follow the rule that `wasmsample stages %s` gives; that stage was given %s", s.Like, params.JSON(map[string]any(values)))
	var slight error
	for i, next := range s.script.steps {
		if err := want.play(next); err != nil {
			return "", failing("compare it with another stage", "%s cannot run here: %v", s.Like, err)
		}
		if err := got.play(next); err != nil {
			return "", err
		}
		found := difference(got, want)
		if got.selected != want.selected || distance(got, want) > tolerance {
			return "", failing(advice, "at token %d, %s, %s", i+1, next.before.name, found)
		}
		if found == "" && got.candidates.Len() != want.candidates.Len() {
			found = "it cut what that stage bans, or banned what it cuts"
		}
		if found != "" && slight == nil {
			slight = warning("a seed picks the same tokens only if the order, the cuts and the rounding are the same too",
				"the distributions agree, but at token %d, %s, %s", i+1, next.before.name, found)
		}
	}
	return fmt.Sprintf("the same candidates, order and logits for %d tokens", scriptLength), slight
}

// drawingAsTwin gives the plugin the native stage's random stream, which it has otherwise only under that name.
func (s *suite) drawingAsTwin(ctx context.Context, seed int64) (host.Stage, error) {
	stage, err := s.factory(ctx, seed)
	if drawer, ok := stage.(host.Drawer); ok {
		*drawer.Random() = host.Stream{Seed: seed, Name: s.Like}.Start()
	}
	return stage, err
}

// sharedParams returns the plugin's values, defaults included, of the parameters that the native stage has.
func (s *suite) sharedParams() (values host.Params, err error) {
	values = maps.Clone(s.Params)
	if s.about.Params != nil {
		schema, err := params.Parse(s.about.Params)
		if err == nil {
			values, err = schema.Validate(values)
		}
		if err != nil {
			return nil, err
		}
	}
	twin, err := native.Describe(s.Like)
	if err != nil {
		return nil, err
	}
	var declared struct{ Properties map[string]any }
	err = json.Unmarshal(twin.Params, &declared)
	maps.DeleteFunc(values, func(name string, _ any) bool { return declared.Properties[name] == nil })
	return values, err
}

// distance is the probability that would have to move to make one trial's candidates the other's.
func distance(a, b *trial) (moved float64) {
	left, right := a.candidates.Stats().LogSumExp, b.candidates.Stats().LogSumExp
	for _, r := range a.left() {
		moved += max(0, math.Exp(float64(r.Logit)-left)-math.Exp(float64(b.candidates.Logit(r.ID))-right))
	}
	return moved
}
