package parity

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/inspect/recording"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
	"github.com/wasmsample/wasmsample/llama"
)

var banned = float32(math.Inf(-1))

// A pool is rows of one kind and size. Only real rows have a vocabulary.
type pool struct {
	kind       string
	rows       [][]float32
	ourVocab   host.Vocab
	theirVocab *reference.Vocab
}

var syntheticKinds = map[string]func(random *rand.Rand, size int) []float32{
	"peaked": synthetic.Zipf,
	"flat":   synthetic.Flat,
	"bans": func(random *rand.Rand, size int) []float32 {
		row, share := synthetic.Zipf(random, size), random.Float64()
		for id := range row {
			if random.Float64() < share {
				row[id] = banned
			}
		}
		return row
	},
	"ties": func(random *rand.Rand, size int) []float32 { // rounded to bfloat16
		row := synthetic.Zipf(random, size)
		for id, logit := range row {
			row[id] = math.Float32frombits(math.Float32bits(logit) &^ 0xffff)
		}
		return row
	},
}

var kinds = []string{"real", "peaked", "bans", "ties", "flat"}

// makePools returns as many pools of each kind as of any other.
func makePools(t *testing.T, rowsEach int) (pools []pool) {
	t.Helper()
	path := testenv.Model(t, resolve.DefaultModel)
	model, err := llama.Load(t.Context(), path, llama.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { model.Close() })
	vocab, err := reference.LoadVocab(path)
	require.NoError(t, err)
	t.Cleanup(vocab.Close)

	random := rand.New(rand.NewPCG(1, 1))
	for prompt, size := range []int{32_000, 128_256, 262_144} {
		rows, err := recording.Capture(t.Context(), model, prompts[prompt], 4*rowsEach)
		require.NoError(t, err)
		pools = append(pools, pool{"real", rows, model, vocab})
		for _, kind := range kinds[1:] {
			p := pool{kind: kind}
			for range rowsEach {
				p.rows = append(p.rows, syntheticKinds[kind](random, size))
			}
			pools = append(pools, p)
		}
	}
	return pools
}

var prompts = []string{"Write a long story about a fox.", "Write a Python function that sorts a list.", "What is the capital of France?"}

// An episode is one sequence, which both sides start afresh.
type episode struct {
	pool
	stages []reference.Stage
	seed   uint32
	prompt []host.Token
	rows   [][]float32
	skewed string // a parameter that our side gets slightly wrong
}

const episodeLength = 16

type dice struct{ *rand.Rand }

func (d dice) between(low, high float64) float64 {
	return float64(float32(low + (high-low)*d.Float64()))
}
func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

var (
	filters   = []string{"top_k", "top_p", "min_p", "typical", "top_n_sigma", "temperature", "dynamic temperature", "xtc", "penalties", "dry", "logit_bias", "infill"}
	selectors = []string{"dist", "greedy", "mirostat 1", "mirostat 2", "adaptive_p"}
	// sparse stages edit a few logits, and may come before a first cut.
	sparse = []string{"penalties", "dry", "logit_bias"}
)

// newEpisode gives the named stages random parameters.
func (d dice) newEpisode(p pool, names []string) episode {
	e := episode{pool: p, seed: d.Uint32N(math.MaxUint32)}
	// Rows recur, and the prompt loops over their best tokens, so that history bears on the picks.
	few := [][]float32{oneOf(d, p.rows...), oneOf(d, p.rows...), oneOf(d, p.rows...), oneOf(d, p.rows...)}
	var likely []host.Token
	for _, row := range few {
		var c host.Candidates
		_ = c.Reset(row) // a bad row would fail the episode
		for _, r := range c.Top(2) {
			likely = append(likely, r.ID)
		}
	}
	for range d.IntN(200) {
		e.prompt = append(e.prompt, oneOf(d, likely...))
	}
	for range episodeLength {
		e.rows = append(e.rows, oneOf(d, few...))
	}
	for _, name := range names {
		e.stages = append(e.stages, d.stage(name, p, likely))
	}
	return e
}

func (d dice) stage(name string, p pool, likely []host.Token) reference.Stage {
	minKeep := oneOf(d, 0, 0, 1, 3)
	var params host.Params
	switch name {
	case "top_k":
		params = host.Params{"k": oneOf(d, 1, 5, 20, 40, 40, 100, 500)}
	case "top_p", "typical":
		params = host.Params{"p": d.between(0.5, 0.95), "min_keep": minKeep}
	case "min_p":
		params = host.Params{"p": d.between(0.01, 0.2), "min_keep": minKeep}
	case "top_n_sigma":
		params = host.Params{"n": d.between(0.5, 2.5)}
	case "temperature":
		params = host.Params{"t": oneOf(d, 0, d.between(0.3, 0.8), d.between(0.6, 1), d.between(0.6, 1), d.between(1, 1.3))}
	case "dynamic temperature":
		name, params = "temperature", host.Params{"t": d.between(0.5, 1.2), "range": d.between(0.1, 0.7), "exponent": d.between(0.5, 2)}
	case "xtc":
		params = host.Params{"probability": d.between(0.2, 1), "threshold": d.between(0.03, 0.3), "min_keep": minKeep}
	case "penalties":
		params = host.Params{"last_n": oneOf(d, 1, 8, 64), "repeat": d.between(0.9, 1.3), "frequency": d.between(0, 0.2), "presence": d.between(-0.2, 0.5)}
	case "dry":
		breakers := []string{}
		if p.ourVocab != nil {
			breakers = oneOf(d, breakers, []string{"\n", ":", "\"", "*"}, []string{"e", "ox,", "the"})
		}
		params = host.Params{
			"multiplier": d.between(0.2, 2), "base": d.between(1, 2), "allowed_length": d.IntN(4), "last_n": oneOf(d, -1, 5, 100), "breakers": breakers,
		}
	case "logit_bias":
		params = host.Params{"bias": map[int]float64{int(oneOf(d, likely...)): d.between(-3, 3), d.IntN(len(p.rows[0])): oneOf(d, 8, math.Inf(-1))}}
	case "mirostat 1", "mirostat 2":
		name, params = "mirostat", host.Params{"version": int(name[9] - '0'), "tau": d.between(2, 6), "eta": d.between(0.05, 0.3), "m": oneOf(d, 20, 100)}
	case "adaptive_p":
		params = host.Params{"target": oneOf(d, -1, d.between(0.1, 0.9), d.between(0.1, 0.9)), "decay": d.between(0.5, 0.99)}
	}
	return reference.Stage{Name: name, Params: params}
}

// randomChain returns up to five filters in any order, and a selector. If cutFirst is set, top_k or
// min_p comes before any stage that sums. Otherwise a stage that sums comes before any cut.
func (d dice) randomChain(p pool, cutFirst bool) (names []string) {
	for range d.IntN(3) {
		names = append(names, oneOf(d, sparse...))
	}
	if cutFirst {
		names = append(names, oneOf(d, "top_k", "min_p"))
	} else if first := oneOf(d, "top_p", "typical", "top_n_sigma", "dynamic temperature", "xtc", ""); first != "" {
		names = append(names, first)
	} else {
		return append(names, "temperature", oneOf(d, "dist", "mirostat 1", "mirostat 2", "adaptive_p"))
	}
	for range d.IntN(4) {
		switch name := oneOf(d, filters...); {
		case name == "xtc" && slices.Contains(names, name): // a second one has a stream of its own here
		case name == "infill" && (p.ourVocab == nil || !slices.Contains(names, "top_k")): // llama.cpp's compares every pair of candidates
		default:
			names = append(names, name)
		}
	}
	return append(names, oneOf(d, "dist", oneOf(d, selectors...)))
}
