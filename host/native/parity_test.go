package native_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

var (
	topK        = with("top_k", p{"k": 40})
	temperature = with("temperature", p{"t": 0.8})
	xtc         = with("xtc", p{"probability": 0.5, "threshold": 0.1})
	penalties   = with("penalties", p{"last_n": 16, "repeat": 1.3, "frequency": 0.2, "presence": 0.1})
)

var parityChains = map[string]stages{
	"greedy":            {greedy},
	"default":           {topK, with("top_p", p{"p": 0.95}), with("min_p", p{"p": 0.05}), temperature, dist},
	"penalties first":   {penalties, topK, temperature, dist},
	"penalties last":    {topK, temperature, penalties, dist},
	"bias":              {with("logit_bias", p{"bias": map[int]float64{3: 12, 70: -2, 500: math.Inf(-1)}}), topK, dist},
	"min_p, xtc":        {with("min_p", p{"p": 0.02}), xtc, temperature, dist},
	"min_keep":          {with("min_p", p{"p": 0.5, "min_keep": 9}), with("top_p", p{"p": 0.3, "min_keep": 3}), dist},
	"temperature first": {with("temperature", p{"t": 1.5}), with("min_p", p{"p": 0.01}), dist},
	"temperature 0":     {topK, with("temperature", p{"t": 0}), xtc, dist},
	"temperature, dist": {temperature, dist},
	"top_k, mirostat 1": {topK, with("mirostat", p{"version": 1, "tau": 1.5, "eta": 0.1, "m": 20})},
	"top_k, mirostat 2": {topK, with("mirostat", p{"version": 2, "tau": 3, "eta": 0.1})},
	"uncut top_p":       {with("top_p", p{"p": 0.9}), temperature, dist},
	"uncut xtc":         {xtc, topK, dist},
	"uncut mirostat 1":  {temperature, with("mirostat", p{"version": 1, "tau": 2, "eta": 0.1, "m": 100})},
	"uncut mirostat 2":  {temperature, with("mirostat", p{"version": 2, "tau": 2, "eta": 0.1})},
}

func TestPicksAreLlamaCpps(t *testing.T) {
	testenv.NeedLlama(t)
	// On the small rows a sum uses llama.cpp's float32 arithmetic. On the large ones it is exact.
	for _, rows := range [][][]float32{zipfRows(1000, 1000), zipfRows(100, 32_000)} {
		for name, list := range parityChains {
			const seed = 1234
			ours := newChain(t, host.Env{}, seed, list)
			theirs, err := reference.New(list, nil, len(rows[0]), seed)
			require.NoError(t, err)
			for i := range 2 * len(rows) {
				logits := rows[i/2] // each row twice, so that penalties affect the best tokens
				want := theirs.Sample(logits)
				theirs.Accept(want)
				require.Equal(t, want, next(t, ours, logits), "%s, %d logits, token %d", name, len(logits), i)
			}
			theirs.Close()
		}
	}
}
