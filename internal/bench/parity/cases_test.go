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

// A pool holds rows of one kind and size. Only real rows have a vocabulary.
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
		row := synthetic.Zipf(random, size)
		share := random.Float64()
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

// syntheticOrder fixes the order in which the kinds take their random numbers.
var syntheticOrder = []string{"peaked", "bans", "ties", "flat"}

// makePools returns three pools of each kind: real ones from three prompts, and synthetic ones of three sizes.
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
	for i, size := range []int{32_000, 128_256, 262_144} {
		rows, err := recording.Capture(t.Context(), model, prompts[i], 4*rowsEach)
		require.NoError(t, err)
		pools = append(pools, pool{kind: "real", rows: rows, ourVocab: model, theirVocab: vocab})
		for _, kind := range syntheticOrder {
			p := pool{kind: kind}
			for range rowsEach {
				p.rows = append(p.rows, syntheticKinds[kind](random, size))
			}
			pools = append(pools, p)
		}
	}
	return pools
}

var prompts = []string{
	"Write a long story about a fox.",
	"Write a Python function that sorts a list.",
	"What is the capital of France?",
}

// An episode is one sequence, which both implementations start afresh.
type episode struct {
	pool
	stages []reference.Stage
	seed   uint32
	prompt []host.Token
	rows   [][]float32
	// skewedParam optionally names a parameter that our side gets slightly wrong, to test the test.
	skewedParam string
}

const episodeLength = 16

// A generator makes random episodes.
type generator struct{ *rand.Rand }

// between returns a number that float32 holds exactly, so that both implementations get the same value.
func (g generator) between(low, high float64) float64 {
	return float64(float32(low + (high-low)*g.Float64()))
}

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

var (
	filters = []string{
		"top_k", "top_p", "min_p", "typical", "top_n_sigma", "temperature", "dynamic temperature", "xtc",
		"penalties", "dry", "logit_bias", "infill",
	}
	selectors = []string{"dist", "greedy", "mirostat 1", "mirostat 2", "adaptive_p"}
	// sparseStages edit only a few logits, and may come before the first cut.
	sparseStages = []string{"penalties", "dry", "logit_bias"}
)

func isSparse(name string) bool { return slices.Contains(sparseStages, name) }

// newEpisode gives the named stages random parameters.
func (g generator) newEpisode(p pool, names []string) episode {
	e := episode{pool: p, seed: g.Uint32N(math.MaxUint32)}
	// A few rows recur, and the prompt is made of their best tokens, so that the history affects the picks.
	var recurring [][]float32
	var likely []host.Token
	for range 4 {
		row := oneOf(g, p.rows...)
		recurring = append(recurring, row)
		var c host.Candidates
		_ = c.Reset(row) // a bad row would fail the episode
		for _, r := range c.Top(2) {
			likely = append(likely, r.ID)
		}
	}
	for range g.IntN(200) {
		e.prompt = append(e.prompt, oneOf(g, likely...))
	}
	for range episodeLength {
		e.rows = append(e.rows, oneOf(g, recurring...))
	}
	for _, name := range names {
		e.stages = append(e.stages, g.stage(name, p, likely))
	}
	return e
}

func (g generator) stage(name string, p pool, likely []host.Token) reference.Stage {
	minKeep := oneOf(g, 0, 0, 1, 3)
	var params host.Params
	switch name {
	case "top_k":
		params = host.Params{"k": oneOf(g, 1, 5, 20, 40, 40, 100, 500)}
	case "top_p", "typical":
		params = host.Params{"p": g.between(0.5, 0.95), "min_keep": minKeep}
	case "min_p":
		params = host.Params{"p": g.between(0.01, 0.2), "min_keep": minKeep}
	case "top_n_sigma":
		params = host.Params{"n": g.between(0.5, 2.5)}
	case "temperature":
		params = host.Params{
			"t": oneOf(g, 0, g.between(0.3, 0.8), g.between(0.6, 1), g.between(0.6, 1), g.between(1, 1.3)),
		}
	case "dynamic temperature":
		name = "temperature"
		params = host.Params{"t": g.between(0.5, 1.2), "range": g.between(0.1, 0.7), "exponent": g.between(0.5, 2)}
	case "xtc":
		params = host.Params{"probability": g.between(0.2, 1), "threshold": g.between(0.03, 0.3), "min_keep": minKeep}
	case "penalties":
		params = host.Params{
			"last_n":    oneOf(g, 1, 8, 64),
			"repeat":    g.between(0.9, 1.3),
			"frequency": g.between(0, 0.2),
			"presence":  g.between(-0.2, 0.5),
		}
	case "dry":
		params = g.dryParams(p)
	case "logit_bias":
		params = host.Params{"bias": map[int]float64{
			int(oneOf(g, likely...)): g.between(-3, 3),
			g.IntN(len(p.rows[0])):   oneOf(g, 8, math.Inf(-1)),
		}}
	case "mirostat 1":
		name = "mirostat"
		params = g.mirostatParams(1)
	case "mirostat 2":
		name = "mirostat"
		params = g.mirostatParams(2)
	case "adaptive_p":
		params = host.Params{
			"target": oneOf(g, -1, g.between(0.1, 0.9), g.between(0.1, 0.9)),
			"decay":  g.between(0.5, 0.99),
		}
	}
	return reference.Stage{Name: name, Params: params}
}

func (g generator) dryParams(p pool) host.Params {
	breakers := []string{}
	if p.ourVocab != nil {
		breakers = oneOf(g, breakers, []string{"\n", ":", "\"", "*"}, []string{"e", "ox,", "the"})
	}
	return host.Params{
		"multiplier":     g.between(0.2, 2),
		"base":           g.between(1, 2),
		"allowed_length": g.IntN(4),
		"last_n":         oneOf(g, -1, 5, 100),
		"breakers":       breakers,
	}
}

func (g generator) mirostatParams(version int) host.Params {
	return host.Params{"version": version, "tau": g.between(2, 6), "eta": g.between(0.05, 0.3), "m": oneOf(g, 20, 100)}
}

// randomChain returns up to six filters in random order, and a selector. If cutFirst is set, top_k or
// min_p comes before any stage that sums. Otherwise a stage that sums comes before any cut.
func (g generator) randomChain(p pool, cutFirst bool) (names []string) {
	for range g.IntN(3) {
		names = append(names, oneOf(g, sparseStages...))
	}
	var first string
	if cutFirst {
		first = oneOf(g, "top_k", "min_p")
	} else {
		first = oneOf(g, "top_p", "typical", "top_n_sigma", "dynamic temperature", "xtc", "temperature")
	}
	names = append(names, first)
	if first == "temperature" { // a fixed temperature sums nothing, so a selector that does follows it
		return append(names, oneOf(g, "dist", "mirostat 1", "mirostat 2", "adaptive_p"))
	}
	for range g.IntN(4) {
		name := oneOf(g, filters...)
		if canFollow(names, name, p) {
			names = append(names, name)
		}
	}
	return append(names, oneOf(g, "dist", oneOf(g, selectors...)))
}

// canFollow reports whether a filter can be compared with llama.cpp's after some earlier stages.
func canFollow(earlier []string, name string, p pool) bool {
	switch name {
	case "xtc": // a second xtc has its own random stream here, but not in llama.cpp
		return !slices.Contains(earlier, "xtc")
	case "infill": // llama.cpp's infill compares every pair of candidates, which is too slow without a cut
		return p.ourVocab != nil && slices.Contains(earlier, "top_k")
	}
	return true
}
