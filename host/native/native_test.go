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
	dist, greedy = with("dist", nil), with("greedy", nil)
	banned       = float32(math.Inf(-1))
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
	type want = map[host.Token]float64
	all := want{0: 0.0871, 1: 0.6439, 2: 0.2369, 3: 0.0321}
	for name, test := range map[string]struct {
		stage  reference.Stage
		logits []float32
		want   want
	}{
		"one finite logit":             {with("softmax", nil), []float32{banned, 0, banned}, want{1: 1}},
		"a temperature near 0":         {with("temperature", p{"t": 1e-37}), []float32{40, 60, 50, 0}, want{1: 1}},
		"the same on negative logits":  {with("temperature", p{"t": 1e-37}), []float32{-60, -40, -50}, want{1: 1}},
		"temperature 0":                {with("temperature", p{"t": 0}), []float32{1, 3, 3}, want{1: 1}},
		"top_k above the vocabulary":   {with("top_k", p{"k": 1000}), row, all},
		"top_k 0":                      {with("top_k", p{"k": 0}), row, all},
		"top_k breaks a tie by id":     {with("top_k", p{"k": 2}), []float32{0, 1, 1, 1}, want{1: 0.5, 2: 0.5}},
		"top_p 0":                      {with("top_p", p{"p": 0}), row, want{1: 1}},
		"top_p with min_keep":          {with("top_p", p{"p": 0, "min_keep": 2}), row, want{1: 0.7311, 2: 0.2689}},
		"min_p 1":                      {with("min_p", p{"p": 1}), row, want{1: 1}},
		"min_p with min_keep":          {with("min_p", p{"p": 1, "min_keep": 1e12}), row, all},
		"xtc":                          {with("xtc", p{"probability": 1}), row, want{0: 0.2447, 2: 0.6652, 3: 0.0900}},
		"xtc held back by min_keep":    {with("xtc", p{"probability": 1, "min_keep": 4}), row, all},
		"xtc at 0 spares a live one":   {with("xtc", p{"probability": 1, "threshold": 0}), []float32{1, banned, 0}, want{2: 1}},
		"mirostat 1 where k overflows": {with("mirostat", p{"version": 1, "tau": 500}), row, all},
		"a ban by -inf and by false":   {with("logit_bias", p{"bias": map[int]any{0: banned, 3: false}}), row, want{1: 0.7311, 2: 0.2689}},
		"top_n_sigma leaves out a ban": {with("top_n_sigma", p{"n": 1}), []float32{4, 3, 1, 0, banned}, want{0: 0.7311, 1: 0.2689}},
		"typical with a ban":           {with("typical", p{"p": 0.5}), []float32{1, 3, 2, 0, banned}, want{1: 0.7311, 2: 0.2689}},
		"typical can drop the best":    {with("typical", p{"p": 0.1}), []float32{1, 0, 0, 0}, want{1: 1}},
		"tail_free keeps one":          {with("tail_free", p{"z": 0}), row, want{1: 1}},
		"a bias that overflows":        {with("logit_bias", p{"bias": map[int]any{0: 3e38}}), []float32{3e38, 0}, want{0: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			chain := newChain(t, host.Env{}, 1, stages{test.stage, dist})
			assert.Contains(t, test.want, next(t, chain, test.logits))
			got := want{}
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
		"last_n -1 is the whole history": {with("penalties", p{"last_n": -1, "repeat": 2}), append(tokens{1}, slices.Repeat(tokens{3}, 999)...), tokens{2}},
		"last_n 0 is none":               {with("penalties", p{"last_n": 0, "repeat": 2}), tokens{1}, tokens{1}},
		"the window slides":              {with("penalties", p{"last_n": 2, "presence": 9}), nil, tokens{1, 2, 0, 1, 2}},
		"the prompt counts":              {with("penalties", p{"frequency": 0.75}), tokens{1, 1}, tokens{2, 1, 2}},
		"the prompt can be left out":     {with("penalties", p{"frequency": 0.75, "include_prompt": false}), tokens{1, 1}, tokens{1, 1, 2}},
		"newline can be spared":          {with("penalties", p{"presence": 9, "penalize_newline": false}), tokens{1}, tokens{1, 1}},
		"ignore_eos":                     {with("penalties", p{"presence": 9, "ignore_eos": true}), tokens{1}, tokens{0, 3, 1}},
		"min_tokens counts no prompt":    {with("min_tokens", p{"n": 2, "tokens": []int{1}}), tokens{0, 0, 0}, tokens{2, 2, 1}},
		"min_tokens holds back the end":  {with("min_tokens", p{"n": 1, "tokens": []string{"\n", "<eos>"}}), nil, tokens{0, 1}},
		"dry on a short loop":            {dry, slices.Repeat(tokens{1}, 5), tokens{2}},
		"dry where the power overflows":  {dry, slices.Repeat(tokens{1}, 8192), tokens{2}},
		"dry allows a short repeat":      {dry, tokens{1, 1}, tokens{1}},
		"dry spares a breaker":           {with("dry", p{"multiplier": 9, "allowed_length": 1}), tokens{0, 1, 0}, tokens{1}},
		"xtc can protect a token":        {with("xtc", p{"probability": 1, "protect": []string{"\n"}}), nil, tokens{1}},
		"xtc can leave it the last":      {with("xtc", p{"probability": 1, "protect": []string{"<eos>"}}), nil, tokens{2}},
		"a bias on the last id":          {with("logit_bias", p{"bias": map[int]int{3: 5}}), nil, tokens{3}},
		"a text's tokens, once each":     {with("logit_bias", p{"text": p{"bab": 2.5}}), nil, tokens{0}},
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
	env, logits := host.Env{Vocab: testenv.Vocab{"</s>", "a", "b", "c"}}, []float32{3, 2, 0, -1}
	for want, protect := range [][]string{{"<eos>"}, {}} {
		chain := newChain(t, env, 1, stages{with("xtc", p{"probability": 1, "threshold": 0.1, "protect": protect}), greedy})
		assert.EqualValues(t, want, next(t, chain, logits))
	}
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

func TestGuidanceNeedsASoundNegativeRow(t *testing.T) {
	for want, negative := range map[string][]float32{
		"--negative-prompt": nil, "has 1 logits": {1}, "the negative row: the logit of token 1 is NaN": {0, float32(math.NaN()), 0, 0},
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
		`"protect.1" is not valid: token 4 is outside`:           with("xtc", p{"probability": 1, "protect": []int{0, 4}}),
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
