package parity

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

const fullSize = 100_000

var draws = flag.Int("draws", 1000, "how many draws to count in each class of chain")

// A cause is why a draw came out differently, from the most excusable to the least.
type cause int

const (
	none cause = iota
	tie
	fault
	rounding
	unexplained
)

// A tally counts draws by cause. Those that agreed have none.
type tally [unexplained + 1]int

// counted leaves out the draws that a deliberate difference decided.
func (c tally) counted() int       { return c[none] + c[rounding] + c[unexplained] }
func (c tally) agreement() float64 { return 100 * float64(c[none]) / float64(c.counted()) }

func (c tally) String() string {
	return fmt.Sprintf("%7d counted, %8.4f%% the same, %4d rounding, %d unexplained; left out: %4d ties, %4d faults",
		c.counted(), c.agreement(), c[rounding], c[unexplained], c[tie], c[fault])
}

func TestAgainstLlamaCpp(t *testing.T) {
	pools := makePools(t, min(32, 4+*draws/1000))
	t.Run("each stage", func(t *testing.T) {
		t.Parallel()
		d := dice{rand.New(rand.NewPCG(2, 2))}
		for _, name := range slices.Concat(filters, selectors) {
			var total tally
			for i := 0; total.counted() < *draws/20; i++ {
				p, names := pools[i%len(pools)], []string{"top_k", name, "dist"}
				switch {
				case name == "infill":
					p = pools[i%3*len(kinds)]
				case slices.Contains(selectors, name):
					names = names[:2]
				}
				if i%2 == 1 && name != "infill" {
					names = names[1:]
				}
				if err := d.newEpisode(p, names).play(t, &total); err != nil {
					t.Error(err)
				}
			}
			total.check(t, name, 98)
		}
	})
	t.Run("top_k or min_p first", func(t *testing.T) { playRandomChains(t, pools, true, 99.99) })
	t.Run("a sum over the vocabulary", func(t *testing.T) { playRandomChains(t, pools, false, 99) })
}

func playRandomChains(t *testing.T, pools []pool, cutFirst bool, target float64) {
	t.Helper()
	t.Parallel()
	d := dice{rand.New(rand.NewPCG(3, uint64(target*100)))}
	var total tally
	parts := map[string]*tally{}
	part := func(name string) *tally {
		if parts[name] == nil {
			parts[name] = new(tally)
		}
		return parts[name]
	}
	for i := 0; total.counted() < *draws; i++ {
		p := pools[i%len(pools)]
		names := d.randomChain(p, cutFirst)
		first := names[slices.IndexFunc(names, func(name string) bool { return !slices.Contains(sparse, name) })]
		if err := d.newEpisode(p, names).play(t, &total, part("on "+p.kind+" rows"), part("from "+first)); err != nil {
			t.Error(err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		t.Logf("%-24s %v", name, parts[name])
	}
	total.check(t, "all", target)
}

// check also bounds the share of draws that is left out, so that it cannot hide a fault of ours.
func (c tally) check(t *testing.T, name string, agreement float64) {
	t.Helper()
	t.Logf("%-24s %v", name, c)
	allowed := func(percent float64) float64 {
		n := percent / 100 * float64(c.counted())
		if *draws < fullSize { // a small sample is allowed three standard deviations more
			n += 1 + 3*math.Sqrt(n)
		}
		return n
	}
	assert.LessOrEqual(t, float64(c.counted()-c[none]), allowed(100-agreement), name)
	assert.LessOrEqual(t, float64(c[tie]+c[fault]), allowed(2), name)
}

func TestAWrongStageIsNotExcused(t *testing.T) {
	testenv.NeedLlama(t)
	for name, param := range map[string]string{
		"top_p": "p", "typical": "p", "top_n_sigma": "n", "temperature": "t", "dynamic temperature": "range", "mirostat 2": "tau", "adaptive_p": "target",
	} {
		d := dice{rand.New(rand.NewPCG(4, 4))}
		var total tally
		for total[unexplained] < 3 && total.counted() < 2000 {
			names := []string{name, "dist"}
			if slices.Contains(selectors, name) {
				names = names[:1]
			}
			e := d.newEpisode(pool{kind: "peaked", rows: [][]float32{synthetic.Zipf(d.Rand, 8000)}}, names)
			e.skewed = param
			_ = e.play(t, &total) // the tally has it
		}
		assert.Greater(t, total[unexplained], total[tie]+total[fault]+total[rounding], "%s: %v", name, total)
	}
}

// sides are the two implementations at one point of an episode.
type sides struct {
	ours   *host.Chain
	theirs *reference.Chain
	// What llama.cpp's selector holds, followed from its output.
	random host.Random
	mu     float32
}

func (e episode) start(t *testing.T) *sides {
	t.Helper()
	env := host.Env{Vocab: e.ourVocab}
	s := &sides{ours: host.NewChain(env, int64(e.seed)), random: host.NewRandom(int64(e.seed)), mu: 2 * number(e.selector(), "tau")}
	for _, stage := range e.stages {
		params := maps.Clone(stage.Params)
		if x, ok := params[e.skewed].(float64); ok {
			params[e.skewed] = 0.98 * x
		}
		ours, err := native.New(stage.Name, params, env, int64(e.seed))
		require.NoError(t, err)
		require.NoError(t, s.ours.Add(ours))
	}
	var err error
	s.theirs, err = reference.New(e.stages, e.theirVocab, len(e.rows[0]), e.seed)
	require.NoError(t, err)
	require.NoError(t, s.ours.Prime(t.Context(), e.prompt))
	for _, token := range e.prompt {
		s.theirs.Accept(token)
	}
	return s
}

func (e episode) selector() reference.Stage { return e.stages[len(e.stages)-1] }

func number(stage reference.Stage, name string) float32 {
	x, _ := stage.Params[name].(float64)
	return float32(x)
}

// draw samples a row on both sides, and accepts llama.cpp's pick. It also reports whether they
// chose among the same number of candidates.
func (e episode) draw(t *testing.T, s *sides, row []float32) (samePick, sameCount bool) {
	t.Helper()
	c := scratch.Get().(*host.Candidates)
	defer scratch.Put(c)
	require.NoError(t, c.Reset(row))
	require.NoError(t, s.ours.Apply(t.Context(), c), e)
	got, _ := c.Selected()
	want := s.theirs.Sample(row)
	s.follow(e.selector(), want)
	s.theirs.Accept(want)
	require.NoError(t, s.ours.Accept(t.Context(), want))
	return got == want, c.Len() == len(s.theirs.Candidates())
}

// scratch saves allocating buffers the size of the vocabulary for each draw.
var scratch = sync.Pool{New: func() any { return new(host.Candidates) }}

// play counts draws up to and including the first that differs. If nothing explains that, it says so.
func (e episode) play(t *testing.T, tallies ...*tally) error {
	t.Helper()
	s := e.start(t)
	defer s.theirs.Close()
	var suspects []int
	for i, row := range e.rows {
		samePick, sameCount := e.draw(t, s, row)
		why, story := none, []string{}
		if !samePick {
			why, story = e.blame(t, i, suspects)
		}
		for _, tally := range tallies {
			tally[why]++
		}
		switch {
		case why == unexplained:
			return fmt.Errorf("draw %d is unexplained: %s\n%v", i, strings.Join(story, "; "), e)
		case !samePick:
			return nil
		case !sameCount:
			suspects = slices.Insert(suspects, 0, i)
		case e.selector().Name == "mirostat" || e.selector().Name == "adaptive_p":
			suspects = append(suspects, i)
		}
	}
	return nil
}

// blame explains a draw that differed. The cause can lie in an earlier one that agreed by luck, if
// that could leave the sides in different states: a lone candidate uses no random number, and two
// selectors remember a probability. Only the stages that draw can inherit such a difference.
func (e episode) blame(t *testing.T, index int, suspects []int) (cause, []string) {
	t.Helper()
	why, inheritable, story := e.examine(t, index)
	if why != none && why != unexplained {
		return why, story
	}
	for _, earlier := range suspects {
		if before, _, _ := e.examine(t, earlier); inheritable && before != none && before != unexplained {
			return before, story
		}
	}
	return unexplained, story
}

func (e episode) String() string {
	return fmt.Sprintf("%d %s logits, seed %d, %v", len(e.rows[0]), e.kind, e.seed, e.stages)
}
