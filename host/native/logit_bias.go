package native

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/preempt"
	"github.com/wasmsample/wasmsample/internal/vocab/tokenize"
)

func init() {
	register[logitBias](Description{
		Name:    "logit_bias",
		Summary: "Adds a fixed amount to the logits of some tokens, or bans them.",
		Traits:  host.Traits{Masks: true, Biases: true, NeedsText: true},
		Order:   30,
	})
}

type logitBias struct {
	Bias map[string]any `param:"bias" enough:"" example:"{\"0\": -5}" doc:"maps a token id to a number, or to -.inf or false for a ban"`
	Text map[string]any `param:"text" enough:"" doc:"maps a text to such a value, which applies to each of its tokens"`

	biases  []bias
	highest host.Token
}

type bias struct {
	token host.Token
	delta float32
}

func (s *logitBias) apply(c *host.Candidates) error {
	if int(s.highest) >= c.VocabSize() {
		return errors.New(outsideVocab(int64(s.highest), c.VocabSize()))
	}
	for _, b := range s.biases {
		c.SetLogit(b.token, c.Logit(b.token)+b.delta)
	}
	return nil
}

func outsideVocab(id int64, size int) string {
	return fmt.Sprintf("token %d is outside the vocabulary, whose ids run from 0 to %d", id, size-1)
}

func (s *logitBias) prepareContext(ctx context.Context, env host.Env) error {
	if err := s.addIDs(env); err != nil {
		return err
	}
	if err := s.addTexts(ctx, env); err != nil {
		return err
	}
	s.Bias, s.Text = nil, nil // they take ten times the memory of the biases, and a server caches the stage
	return nil
}

func (s *logitBias) addIDs(env host.Env) error {
	size := env.Tokens()
	s.biases = make([]bias, 0, len(s.Bias))
	for _, key := range params.SortedKeys(s.Bias) {
		path := []string{"bias", key}
		id, err := strconv.ParseInt(key, 10, 32)
		switch {
		case err != nil:
			return params.Errorf(path, `is not a token id; to bias a text, put it under "text"`)
		case id < 0:
			return params.Errorf(path, "is not valid: token id %d is negative", id)
		case key != strconv.FormatInt(id, 10): // otherwise one token could have two keys
			return params.Errorf(path, "must be written as %d", id)
		case size > 0 && id >= int64(size):
			return params.Errorf(path, "is not valid: %s", outsideVocab(id, size))
		}
		delta, err := parseDelta(path, s.Bias[key])
		if err != nil {
			return err
		}
		s.add(host.Token(id), delta)
	}
	return nil
}

func (s *logitBias) addTexts(ctx context.Context, env host.Env) error {
	for _, text := range params.SortedKeys(s.Text) {
		if err := preempt.Check(ctx); err != nil {
			return err
		}
		if len(text) > tokenize.MaxPieceBytes { // tokenizing it could not be stopped
			return params.Errorf([]string{"text"}, "has a text of over %d KiB", tokenize.MaxPieceBytes>>10)
		}
		path := []string{"text", text}
		delta, err := parseDelta(path, s.Text[text])
		if err != nil {
			return err
		}
		if env.Vocab == nil {
			continue // the other values are still worth checking
		}
		tokens, err := env.Vocab.Tokenize(text, true)
		if err != nil {
			return params.Errorf(path, "is not valid: %v", err)
		}
		slices.Sort(tokens)
		for _, token := range slices.Compact(tokens) {
			s.add(token, delta)
		}
	}
	if len(s.Text) > 0 && env.Vocab == nil {
		return fmt.Errorf(`parameter "text" %w`, host.ErrNoVocab)
	}
	return nil
}

func (s *logitBias) add(token host.Token, delta float32) {
	s.biases = append(s.biases, bias{token, delta})
	s.highest = max(s.highest, token)
}

func parseDelta(path []string, value any) (float32, error) {
	x, isNumber := value.(float64)
	switch {
	case value == false || x < -math.MaxFloat32:
		return banned, nil
	case isNumber && x <= math.MaxFloat32:
		return float32(x), nil
	}
	return 0, params.Errorf(path,
		"must be a finite number, or -.inf or false for a ban, but is %s", params.Show(value))
}

func (s *logitBias) bound() (lowered, kept int, ok bool) {
	raisesAny := slices.ContainsFunc(s.biases, func(b bias) bool { return b.delta > 0 })
	return len(s.biases), 0, !raisesAny
}
