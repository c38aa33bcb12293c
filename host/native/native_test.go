package native_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

type (
	stages = []reference.Stage
	p      = host.Params
	tokens = []host.Token
)

func with(name string, params p) reference.Stage { return reference.Stage{Name: name, Params: params} }

var (
	dist   = with("dist", nil)
	greedy = with("greedy", nil)
	banned = float32(math.Inf(-1))
	// The softmax of row is 0.0871, 0.6439, 0.2369, 0.0321.
	row   = []float32{1, 3, 2, 0}
	vocab = testenv.Vocab{"a", "\n", "</s>", "b"}
)

func newChain(t *testing.T, env host.Env, seed int64, list stages) *host.Chain {
	t.Helper()
	chain := host.NewChain(env, seed)
	for _, s := range list {
		stage, err := native.New(s.Name, s.Params, env, seed)
		require.NoError(t, err)
		require.NoError(t, chain.Add(stage))
	}
	return chain
}

func next(t *testing.T, chain *host.Chain, logits []float32) host.Token {
	t.Helper()
	token, err := chain.Sample(t.Context(), logits)
	require.NoError(t, err)
	require.NoError(t, chain.Accept(t.Context(), token))
	return token
}

func TestSurvivors(t *testing.T) {
	type probabilities = map[host.Token]float64
	all := probabilities{0: 0.0871, 1: 0.6439, 2: 0.2369, 3: 0.0321}
	best := probabilities{1: 1}
	bestTwo := probabilities{1: 0.7311, 2: 0.2689}
	for name, test := range map[string]struct {
		stage  reference.Stage
		logits []float32 // row, if nil
		want   probabilities
	}{
		"top_k above the vocabulary":   {stage: with("top_k", p{"k": 1000}), want: all},
		"top_k 0":                      {stage: with("top_k", p{"k": 0}), want: all},
		"top_p 0":                      {stage: with("top_p", p{"p": 0}), want: best},
		"top_p with min_keep":          {stage: with("top_p", p{"p": 0, "min_keep": 2}), want: bestTwo},
		"min_p 1":                      {stage: with("min_p", p{"p": 1}), want: best},
		"min_p with min_keep":          {stage: with("min_p", p{"p": 1, "min_keep": 1e12}), want: all},
		"xtc held back by min_keep":    {stage: with("xtc", p{"probability": 1, "min_keep": 4}), want: all},
		"mirostat 1 where k overflows": {stage: with("mirostat", p{"version": 1, "tau": 500}), want: all},
		"tail_free keeps one":          {stage: with("tail_free", p{"z": 0}), want: best},

		"one finite logit": {stage: with("softmax", nil), logits: []float32{banned, 0, banned}, want: best},
		"temperature 0":    {stage: with("temperature", p{"t": 0}), logits: []float32{1, 3, 3}, want: best},
		"a temperature near 0": {
			stage: with("temperature", p{"t": 1e-37}), logits: []float32{40, 60, 50, 0}, want: best,
		},
		"a temperature near 0 on negative logits": {
			stage: with("temperature", p{"t": 1e-37}), logits: []float32{-60, -40, -50}, want: best,
		},
		"top_k breaks a tie by id": {
			stage: with("top_k", p{"k": 2}), logits: []float32{0, 1, 1, 1}, want: probabilities{1: 0.5, 2: 0.5},
		},
		"xtc": {
			stage: with("xtc", p{"probability": 1}), want: probabilities{0: 0.2447, 2: 0.6652, 3: 0.0900},
		},
		"xtc at threshold 0 leaves an unbanned token": {
			stage:  with("xtc", p{"probability": 1, "threshold": 0}),
			logits: []float32{1, banned, 0},
			want:   probabilities{2: 1},
		},
		"a ban by -inf and by false": {
			stage: with("logit_bias", p{"bias": map[int]any{0: banned, 3: false}}), want: bestTwo,
		},
		"a bias that overflows": {
			stage:  with("logit_bias", p{"bias": map[int]any{0: 3e38}}),
			logits: []float32{3e38, 0},
			want:   probabilities{0: 1},
		},
		"top_n_sigma leaves out a ban": {
			stage:  with("top_n_sigma", p{"n": 1}),
			logits: []float32{4, 3, 1, 0, banned},
			want:   probabilities{0: 0.7311, 1: 0.2689},
		},
		"typical with a ban": {
			stage: with("typical", p{"p": 0.5}), logits: []float32{1, 3, 2, 0, banned}, want: bestTwo,
		},
		"typical can drop the best": {
			stage: with("typical", p{"p": 0.1}), logits: []float32{1, 0, 0, 0}, want: probabilities{1: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if test.logits == nil {
				test.logits = row
			}
			chain := newChain(t, host.Env{}, 1, stages{test.stage, dist})
			assert.Contains(t, test.want, next(t, chain, test.logits))
			got := probabilities{}
			for _, r := range chain.Survivors() {
				if r.P > 0 {
					got[r.ID] = float64(r.P)
				}
			}
			assert.InDeltaMapValues(t, test.want, got, 1e-4)
		})
	}
}

func TestGreedyPicks(t *testing.T) {
	dry := with("dry", p{"multiplier": 0.8, "base": 1.75, "allowed_length": 2, "last_n": 8192, "breakers": []string{}})
	for name, test := range map[string]struct {
		stage        reference.Stage
		prompt, want tokens
	}{
		"last_n -1 is the whole history": {
			stage:  with("penalties", p{"last_n": -1, "repeat": 2}),
			prompt: append(tokens{1}, slices.Repeat(tokens{3}, 999)...),
			want:   tokens{2},
		},
		"last_n 0 is none": {
			stage: with("penalties", p{"last_n": 0, "repeat": 2}), prompt: tokens{1}, want: tokens{1},
		},
		"the window slides": {stage: with("penalties", p{"last_n": 2, "presence": 9}), want: tokens{1, 2, 0, 1, 2}},
		"the prompt counts": {
			stage: with("penalties", p{"frequency": 0.75}), prompt: tokens{1, 1}, want: tokens{2, 1, 2},
		},
		"the prompt can be left out": {
			stage:  with("penalties", p{"frequency": 0.75, "include_prompt": false}),
			prompt: tokens{1, 1},
			want:   tokens{1, 1, 2},
		},
		"newline can be spared": {
			stage:  with("penalties", p{"presence": 9, "penalize_newline": false}),
			prompt: tokens{1},
			want:   tokens{1, 1},
		},
		"ignore_eos": {
			stage: with("penalties", p{"presence": 9, "ignore_eos": true}), prompt: tokens{1}, want: tokens{0, 3, 1},
		},
		"min_tokens counts no prompt": {
			stage: with("min_tokens", p{"n": 2, "tokens": []int{1}}), prompt: tokens{0, 0, 0}, want: tokens{2, 2, 1},
		},
		"min_tokens holds back the end": {
			stage: with("min_tokens", p{"n": 1, "tokens": []string{"\n", "<eos>"}}), want: tokens{0, 1},
		},
		"dry on a short loop":           {stage: dry, prompt: slices.Repeat(tokens{1}, 5), want: tokens{2}},
		"dry where the power overflows": {stage: dry, prompt: slices.Repeat(tokens{1}, 8192), want: tokens{2}},
		"dry allows a short repeat":     {stage: dry, prompt: tokens{1, 1}, want: tokens{1}},
		"dry spares a breaker": {
			stage: with("dry", p{"multiplier": 9, "allowed_length": 1}), prompt: tokens{0, 1, 0}, want: tokens{1},
		},
		"xtc does not remove a protected token": {
			stage: with("xtc", p{"probability": 1, "protect": []string{"\n"}}), want: tokens{1},
		},
		"xtc acts if the protected token is the one that it leaves": {
			stage: with("xtc", p{"probability": 1, "protect": []string{"<eos>"}}), want: tokens{2},
		},
		"a bias on the last id":      {stage: with("logit_bias", p{"bias": map[int]int{3: 5}}), want: tokens{3}},
		"a text's tokens, once each": {stage: with("logit_bias", p{"text": p{"bab": 2.5}}), want: tokens{0}},
	} {
		t.Run(name, func(t *testing.T) {
			chain := newChain(t, host.Env{Vocab: vocab}, 1, stages{test.stage, greedy})
			require.NoError(t, chain.Prime(t.Context(), test.prompt))
			var got tokens
			for range test.want {
				got = append(got, next(t, chain, row))
			}
			assert.Equal(t, test.want, got)
		})
	}
}

func TestXTCRemovesTheEndOfTextUnlessItIsProtected(t *testing.T) {
	env := host.Env{Vocab: testenv.Vocab{"</s>", "a", "b", "c"}}
	pick := func(protect []string) host.Token {
		stage := with("xtc", p{"probability": 1, "threshold": 0.1, "protect": protect})
		return next(t, newChain(t, env, 1, stages{stage, greedy}), []float32{3, 2, 0, -1})
	}
	assert.EqualValues(t, 0, pick([]string{"<eos>"}))
	assert.EqualValues(t, 1, pick([]string{}))
}

func TestXTCCanRemoveMostOfAVocabulary(t *testing.T) {
	logits := make([]float32, 5000)
	logits[7] = -99
	chain := newChain(t, host.Env{}, 1, stages{with("xtc", p{"probability": 1, "threshold": 1e-6})})
	left, _ := ranked(output(t, chain, logits, nil))
	assert.Equal(t, tokens{4999, 7}, left)
}

func TestDRYGrowsWithTheMatch(t *testing.T) {
	chain := newChain(t, host.Env{}, 0, stages{with("dry", p{"multiplier": 0.8, "breakers": []string{}})})
	require.NoError(t, chain.Prime(t.Context(), tokens{1, 1, 1, 1, 1}))
	assert.InDeltaSlice(t, []float32{1, 3 - 0.8*1.75*1.75, 2, 0}, output(t, chain, row, nil), 1e-6)
}

func TestGuidanceNeedsAValidNegativeRow(t *testing.T) {
	for want, negative := range map[string][]float32{
		"--negative-prompt": nil,
		"has 1 logits":      {1},
		"the negative row: the logit of token 1 is NaN": {0, float32(math.NaN()), 0, 0},
	} {
		chain := newChain(t, host.Env{}, 0, stages{with("guidance", nil), greedy})
		chain.SetNegative(negative)
		_, err := chain.Sample(t.Context(), row)
		require.ErrorContains(t, err, want)
	}
}

func TestDistDrawsAsLlamaCppDoes(t *testing.T) {
	chain := newChain(t, host.Env{}, 42, stages{dist})
	for _, want := range (tokens{796, 183, 779, 596, 445, 99}) {
		assert.Equal(t, want, next(t, chain, make([]float32, 1000)))
	}
	require.NoError(t, chain.Reset(t.Context()))
	for _, want := range (tokens{183, 596, 99}) {
		next(t, chain, []float32{5}) // one candidate uses up a number too
		assert.Equal(t, want, next(t, chain, make([]float32, 1000)))
	}
}

func TestBadParametersAreNamed(t *testing.T) {
	outside := []int{0, 4}
	for want, stage := range map[string]reference.Stage{
		`unknown stage "temp"; did you mean "temperature"?`: with("temp", nil),
		`unknown parameter "K"; did you mean "k"?`:          with("top_k", p{"K": 1}),
		`unknown parameter "k"; none is expected here`:      with("dist", p{"k": 1}),
		`"k" must be a whole number, but is 1.5`:            with("top_k", p{"k": 1.5}),
		`"p" must be a number from 0 to 1, but is 95`:       with("top_p", p{"p": 95}),
		`"t" must be a number, but is the text "hot"`:       with("temperature", p{"t": "hot"}),
		`"t" is NaN`:                                             with("temperature", p{"t": math.NaN()}),
		`"t" must fit a 32-bit float`:                            with("temperature", p{"t": math.Inf(1)}),
		`"probability" is required`:                              with("xtc", nil),
		`"presence", "ignore_eos" is required`:                   with("penalties", p{"last_n": 5}),
		`"repeat" must be a number above 0, but is 0`:            with("penalties", p{"repeat": 0}),
		`"ignore_eos" needs a model's vocabulary`:                with("penalties", p{"ignore_eos": true}),
		`"version" must be a whole number from 1 to 2, but is 3`: with("mirostat", p{"version": 3}),
		`one of the parameters "bias", "text"`:                   with("logit_bias", nil),
		`"bias.4" is not valid: token 4 is outside`:              with("logit_bias", p{"bias": p{"4": 5}}),
		`"bias.-1" is not valid: token id -1 is negative`:        with("logit_bias", p{"bias": p{"-1": 5}}),
		`"bias.01" must be written as 1`:                         with("logit_bias", p{"bias": p{"01": 5}}),
		`"repeat" must fit a 32-bit float`:                       with("penalties", p{"repeat": 1e-50}),
		`"protect.1" is not valid: token 4 is outside`:           with("xtc", p{"probability": 1, "protect": outside}),
		`"breakers" must be a list of token ids and texts`:       with("dry", p{"multiplier": 1, "breakers": "\n"}),
		`"breakers" lists the text "\n", so it needs a model's`:  with("dry", p{"multiplier": 1}),
		`"tokens.0" is empty`:                                    with("min_tokens", p{"n": 1, "tokens": []string{""}}),
		`"bias.cat" is not a token id`:                           with("logit_bias", p{"bias": p{"cat": 5}}),
		`"bias.1" must be a finite number`:                       with("logit_bias", p{"bias": p{"1": true}}),
		`"text" needs a model's vocabulary`:                      with("logit_bias", p{"text": p{"a": 5}}),
	} {
		_, err := native.New(stage.Name, stage.Params, host.Env{VocabSize: 4}, 0)
		require.ErrorContains(t, err, want)
	}
}

func TestABiasIsCheckedAgainstTheRowIfTheSizeWasUnknown(t *testing.T) {
	chain := newChain(t, host.Env{}, 0, stages{with("logit_bias", p{"bias": p{"4": 5}}), greedy})
	_, err := chain.Sample(t.Context(), row)
	require.ErrorContains(t, err, "token 4 is outside the vocabulary")
}

func zipfRows(count, size int) (rows [][]float32) {
	random := rand.New(rand.NewPCG(7, uint64(size)))
	for range count {
		rows = append(rows, synthetic.Zipf(random, size))
	}
	return rows
}
