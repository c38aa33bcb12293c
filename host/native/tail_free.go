package native

import (
	"math"

	"github.com/wasmsample/wasmsample/host"
)

func init() {
	register[tailFree](Description{
		Name: "tail_free",
		Summary: "Tail-free sampling: sorts the candidates, and cuts where the second differences of their " +
			"probabilities add up to a share z of their total.",
		Traits:   host.Traits{Cuts: true},
		Order:    120,
		Settings: []Setting{{Field: "tfs_z", Param: "z", Off: offAt(1)}, minKeepSetting},
	})
}

type tailFree struct {
	Z       float32 `param:"z" min:"0" max:"1" example:"0.95" doc:"share of the second differences to keep; 1 keeps all"`
	MinKeep int     `param:"min_keep" default:"0" min:"0" doc:"keep at least this many"`
}

// apply reads only as many of the best as settle the cut. The bends beyond them add up to at most
// twice a probability that is already known, so it is settled once both extremes give the same one.
func (s *tailFree) apply(c *host.Candidates) error {
	n := c.Len()
	if s.Z == 1 || n <= 2 || c.Err() != nil {
		return nil
	}
	for k := 64; ; k *= 8 {
		logSumExp := c.Stats().LogSumExp
		curve := curve{c.Top(k), logSumExp}
		count, unread := min(n-2, len(curve.top)), 0.0 // banned candidates add no bend after these
		if len(curve.top) == k && k < n {
			count, unread = k-2, 2*curve.probability(k-2)
		}
		_, total := curve.exceed(math.Inf(1), count)
		if total+unread <= straight { // each bend then counts the same
			s.cutAt(c, int(float64(s.Z)*float64(n-2)), n)
			return nil
		}
		low, _ := curve.exceed(float64(s.Z)*total, count)
		high, _ := curve.exceed(float64(s.Z)*(total+unread), count)
		if unread == 0 || low == high && low < count && total > straight {
			s.cutAt(c, low, n)
			return nil
		}
	}
}

// straight is the total bend below which a curve has none.
const straight = 1e-6

func (s *tailFree) cutAt(c *host.Candidates, index, n int) {
	index = max(index, s.MinKeep)
	if index >= n-2 {
		index = n
	}
	c.KeepTop(max(index, 1))
}

// A curve is the probabilities of sorted candidates, followed by zeros.
type curve struct {
	top       []host.Record
	logSumExp float64
}

func (c curve) probability(i int) float64 {
	if i >= len(c.top) {
		return 0
	}
	return math.Exp(float64(c.top[i].Logit) - c.logSumExp)
}

// exceed adds up the first count bends until they exceed a bound. It returns the index of the one
// that does, or count, and their sum.
func (c curve) exceed(bound float64, count int) (index int, sum float64) {
	next, afterNext := c.probability(0), c.probability(1)
	for i := range count {
		this := next
		next, afterNext = afterNext, c.probability(i+2)
		sum += math.Abs(this - next - (next - afterNext))
		if sum > bound {
			return i, sum
		}
	}
	return count, sum
}
