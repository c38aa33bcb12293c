package host_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

func tracing(env host.Env, stages ...host.Stage) *host.Chain {
	chain := host.NewChain(env, 42)
	for _, stage := range stages {
		check(chain.Add(stage))
	}
	chain.SetTracing(true)
	return chain
}

func logitsOf(ps ...float64) (logits []float32) {
	for _, p := range ps {
		logits = append(logits, float32(math.Log(p)))
	}
	return logits
}

func ExampleChain_Trace() {
	env := host.Env{}
	topK := must(native.New("top_k", host.Params{"k": 2}, env, 0))
	greedy := must(native.New("greedy", nil, env, 0))
	chain := tracing(env, topK, greedy)
	defer chain.Close()
	must(chain.Sample(context.Background(), logitsOf(0.1, 0.6, 0.3)))
	for _, step := range chain.Trace(5).Steps {
		fmt.Printf("%s leaves %d, with %.0f%% of the probability\n", step.Name, step.Out, 100*step.Kept)
	}
	// Output:
	// logits leaves 3, with 100% of the probability
	// top_k leaves 2, with 90% of the probability
	// greedy leaves 2, with 100% of the probability
}

func TestATraceFollowsTokensThatAreCutAndThoseThatRise(t *testing.T) {
	chain := tracing(host.Env{Vocab: testenv.Vocab{"a", "b", "c", "d", "e"}},
		stage(t, "xtc", host.Params{"probability": 1, "threshold": 0.2}),
		stage(t, "temperature", host.Params{"t": 0.5}),
		stage(t, "greedy", nil))
	must(chain.Sample(t.Context(), logitsOf(0.125, 0.5, 0.25, 0.125, 0)))
	trace := chain.Trace(1)
	assert.EqualValues(t, 2, trace.Token)
	require.Len(t, trace.Leaders, 2)
	assert.Equal(t, []string{"b", "c"}, []string{trace.Leaders[0].Text, trace.Leaders[1].Text})
	assert.InDeltaSlice(t, []float64{0.25, 0.5, 2.0 / 3, 2.0 / 3}, trace.Leaders[1].P, 1e-6)
	assert.Equal(t, []float64{0, 0, 0}, trace.Leaders[0].P[1:])
	xtc := trace.Steps[1]
	assert.Equal(t, 4, xtc.In)
	assert.Equal(t, 3, xtc.Out)
	assert.InDelta(t, 0.5, xtc.Kept, 1e-6)
	assert.InDelta(t, 1.5*math.Ln2, xtc.Entropy, 1e-6)
}

func TestTracingChangesNoPickAndAgreesWithAPlainSum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pool := map[string]host.Params{
		"top_k":       {"k": 300},
		"top_p":       {"p": 0.9},
		"min_p":       {"p": 0.001},
		"temperature": {"t": 1.3},
		"typical":     {"p": 0.9},
		"top_n_sigma": {"n": 3},
		"xtc":         {"probability": 0.5},
		"penalties":   {"repeat": 1.5},
		"softmax":     nil,
	}
	names := slices.Sorted(maps.Keys(pool))
	for range 60 {
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		var rows [][]float32 // a copy of the untraced chain's logits before each stage
		traced, plain := tracing(host.Env{}), host.NewChain(host.Env{}, 42)
		chosen := slices.Clone(names[:random.IntN(5)])
		chosen = append(chosen, oneOf(random, "dist", "mirostat"))
		for _, name := range chosen {
			check(traced.Add(stage(t, name, pool[name])))
			check(plain.Add(host.Func("spy", func(_ context.Context, c *host.Candidates) error {
				var own host.Candidates
				own.CopyFrom(c)
				rows = append(rows, make([]float32, c.VocabSize()))
				own.CopyLogits(rows[len(rows)-1])
				return nil
			})))
			check(plain.Add(stage(t, name, pool[name])))
		}
		for range 4 {
			rows = nil
			logits := synthetic.Zipf(random, 3000)
			token := must(plain.Sample(t.Context(), logits))
			require.Equal(t, token, must(traced.Sample(t.Context(), logits)))
			trace := traced.Trace(3)
			require.Equal(t, token, trace.Token)
			for i, row := range rows {
				p, before := softmaxOf(row), softmaxOf(rows[max(i-1, 0)])
				var count, kept, entropy float64
				for id, logit := range row {
					if logit > -math.MaxFloat32 {
						count++
						kept += before[id]
						entropy -= p[id] * math.Log(p[id])
					}
				}
				step := trace.Steps[i]
				require.EqualValues(t, count, step.Out, step.Name)
				require.InDelta(t, kept, step.Kept, 1e-4, step.Name)
				require.InDelta(t, entropy, step.Entropy, 1e-4, step.Name)
				for _, leader := range trace.Leaders {
					require.InDelta(t, p[leader.ID], leader.P[i], 1e-5)
				}
			}
			require.NoError(t, plain.Accept(t.Context(), token))
			require.NoError(t, traced.Accept(t.Context(), token))
		}
	}
}

func softmaxOf(logits []float32) (p []float64) {
	var sum float64
	top := slices.Max(logits)
	for _, logit := range logits {
		sum += math.Exp(float64(logit - top))
	}
	for _, logit := range logits {
		p = append(p, math.Exp(float64(logit-top))/sum)
	}
	return p
}

type gaugeOnAccept struct{ host.Stage }

func (gaugeOnAccept) Accept(ctx context.Context, token host.Token) error {
	host.Gauge(ctx, "accepted", float64(token))
	return nil
}

func TestGaugesBelongToTheirStageAndAreBounded(t *testing.T) {
	noisy := host.Func("noisy", func(ctx context.Context, _ *host.Candidates) error {
		host.Gauge(ctx, "nan", math.NaN())
		for i := range 100 {
			host.Gauge(ctx, fmt.Sprint(i, strings.Repeat("x", 100)), 1)
		}
		return nil
	})
	mirostat := stage(t, "mirostat", host.Params{"tau": 3, "eta": 0.5})
	chain := tracing(host.Env{}, gaugeOnAccept{stage(t, "softmax", nil)}, noisy, mirostat)
	check(chain.Accept(t.Context(), 0)) // before any Sample
	must(chain.Sample(t.Context(), logitsOf(0.5, 0.5)))
	check(chain.Accept(t.Context(), 1))
	steps := chain.Trace(0).Steps
	assert.Equal(t, map[string]float64{"accepted": 1}, steps[1].Gauges)
	assert.Len(t, steps[2].Gauges, 16)
	assert.Contains(t, steps[2].Gauges, "0"+strings.Repeat("x", 63))
	assert.InDelta(t, 6-0.5*(1-3), steps[3].Gauges["mu"], 1e-6)
}

func TestATraceIsNeverOfAnEarlierToken(t *testing.T) {
	faulty := newCounter()
	chain := tracing(host.Env{}, stage(t, "greedy", nil), faulty, stage(t, "greedy", nil))
	for _, invalidate := range []func(){
		func() { _, _ = chain.Sample(t.Context(), nil) },
		func() { check(chain.Add(stage(t, "greedy", nil))) },
		func() { chain.SetTracing(false) },
	} {
		must(chain.Sample(t.Context(), logitsOf(1)))
		require.NotEmpty(t, chain.Trace(1).Steps)
		invalidate()
		assert.Equal(t, host.Trace{Token: -1}, chain.Trace(1))
	}
	chain.SetTracing(true)
	faulty.failure = errors.New("broken")
	_, err := chain.Sample(t.Context(), logitsOf(1))
	require.Error(t, err)
	assert.Len(t, chain.Trace(1).Steps, 2)
	assert.EqualValues(t, -1, chain.Trace(1).Token)
}

func BenchmarkTracing(b *testing.B) {
	logits := synthetic.Zipf(rand.New(rand.NewPCG(1, 2)), 128256)
	for _, mode := range []string{"off", "on", "read"} {
		chain := tracing(host.Env{})
		for _, name := range []string{"top_k", "top_p", "min_p", "temperature", "dist"} {
			check(chain.Add(must(native.New(name, nil, host.Env{}, 1))))
		}
		chain.SetTracing(mode != "off")
		b.Run(mode, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(chain.Sample(b.Context(), logits))
				if mode == "read" {
					chain.Trace(8)
				}
			}
		})
	}
}
