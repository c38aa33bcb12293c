package parity

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

// fullSize is the number of draws that `make parity` counts.
const fullSize = 100_000

var draws = flag.Int("draws", 1000, "how many draws to count in each class of chain")

// A cause is why a draw came out differently, from the most excusable to the least.
type cause int

const (
	none cause = iota
	tie
	llamaCppFault
	rounding
	unexplained
)

func (c cause) explainsADifference() bool { return c != none && c != unexplained }

// A tally counts draws by cause. A draw that agreed has the cause none.
type tally [unexplained + 1]int

// counted leaves out the draws that a deliberate difference decided.
func (c tally) counted() int       { return c[none] + c[rounding] + c[unexplained] }
func (c tally) agreement() float64 { return 100 * float64(c[none]) / float64(c.counted()) }

func (c tally) String() string {
	return fmt.Sprintf("%7d counted, %8.4f%% the same, %4d rounding, %d unexplained; left out: %4d ties, %4d faults",
		c.counted(), c.agreement(), c[rounding], c[unexplained], c[tie], c[llamaCppFault])
}

// check also bounds the share of draws that is left out, so that leaving draws out cannot hide a fault of ours.
func (c tally) check(t *testing.T, name string, minAgreement float64) {
	t.Helper()
	t.Logf("%-24s %v", name, c)
	allowed := func(percent float64) float64 {
		n := percent / 100 * float64(c.counted())
		if *draws < fullSize { // a small sample is allowed three standard deviations more
			n += 1 + 3*math.Sqrt(n)
		}
		return n
	}
	assert.LessOrEqual(t, float64(c.counted()-c[none]), allowed(100-minAgreement), name)
	assert.LessOrEqual(t, float64(c[tie]+c[llamaCppFault]), allowed(2), name)
}

func TestAgainstLlamaCpp(t *testing.T) {
	pools := makePools(t, min(32, 4+*draws/1000))
	t.Run("each stage", func(t *testing.T) { runEachStage(t, pools) })
	t.Run("top_k or min_p first", func(t *testing.T) { runRandomChains(t, pools, true, 99.99) })
	t.Run("a sum over the vocabulary", func(t *testing.T) { runRandomChains(t, pools, false, 99) })
}

// runEachStage runs each stage in a minimal chain, alternately after top_k and on the whole vocabulary.
func runEachStage(t *testing.T, pools []pool) {
	t.Helper()
	t.Parallel()
	g := generator{rand.New(rand.NewPCG(2, 2))}
	realPools := slices.DeleteFunc(slices.Clone(pools), func(p pool) bool { return p.kind != "real" })
	for _, name := range slices.Concat(filters, selectors) {
		var total tally
		for i := 0; total.counted() < *draws/20; i++ {
			p := pools[i%len(pools)]
			if name == "infill" { // it needs a vocabulary and a cut
				p = realPools[i%len(realPools)]
			}
			names := withSelector(name)
			if i%2 == 0 || name == "infill" {
				names = slices.Insert(names, 0, "top_k")
			}
			if err := g.newEpisode(p, names).run(t, &total); err != nil {
				t.Error(err)
			}
		}
		total.check(t, name, 98)
	}
}

// withSelector returns the shortest chain that has a stage.
func withSelector(name string) []string {
	if slices.Contains(selectors, name) {
		return []string{name}
	}
	return []string{name, "dist"}
}

func runRandomChains(t *testing.T, pools []pool, cutFirst bool, minAgreement float64) {
	t.Helper()
	t.Parallel()
	g := generator{rand.New(rand.NewPCG(3, uint64(minAgreement*100)))}
	var total tally
	subtotals := map[string]*tally{}
	subtotal := func(name string) *tally {
		if subtotals[name] == nil {
			subtotals[name] = new(tally)
		}
		return subtotals[name]
	}
	for i := 0; total.counted() < *draws; i++ {
		p := pools[i%len(pools)]
		names := g.randomChain(p, cutFirst)
		firstDense := names[slices.IndexFunc(names, func(name string) bool { return !isSparse(name) })]
		err := g.newEpisode(p, names).run(t, &total, subtotal("on "+p.kind+" rows"), subtotal("from "+firstDense))
		if err != nil {
			t.Error(err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(subtotals)) {
		t.Logf("%-24s %v", name, subtotals[name])
	}
	total.check(t, "all", minAgreement)
}

func TestAWrongStageIsNotExcused(t *testing.T) {
	testenv.NeedLlama(t)
	for name, param := range map[string]string{
		"top_p":               "p",
		"typical":             "p",
		"top_n_sigma":         "n",
		"temperature":         "t",
		"dynamic temperature": "range",
		"mirostat 2":          "tau",
		"adaptive_p":          "target",
	} {
		g := generator{rand.New(rand.NewPCG(4, 4))}
		var total tally
		for total[unexplained] < 3 && total.counted() < 2000 {
			p := pool{kind: "peaked", rows: [][]float32{synthetic.Zipf(g.Rand, 8000)}}
			e := g.newEpisode(p, withSelector(name))
			e.skewedParam = param
			_ = e.run(t, &total) // the tally counts the unexplained draw
		}
		assert.Greater(t, total[unexplained], total[tie]+total[llamaCppFault]+total[rounding], "%s: %v", name, total)
	}
}
