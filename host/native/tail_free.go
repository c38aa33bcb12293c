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

// apply reads only as many of the best candidates as it needs to decide the cut. The second
// differences beyond them add up to at most twice a probability that is already known. So the cut is
// decided once it is the same whether they add up to that or to nothing.
func (s *tailFree) apply(c *host.Candidates) error {
	n := c.Len()
	if s.Z == 1 || n <= 2 || c.Err() != nil {
		return nil
	}
	z := float64(s.Z)
	for k := 64; ; k *= 8 {
		logSumExp := c.Stats().LogSumExp
		curve := curve{c.Top(k), logSumExp}
		count := min(n-2, len(curve.top)) // banned candidates add no second difference after these
		unread := 0.0                     // the most that the second differences beyond count add up to
		if len(curve.top) == k && k < n {
			count = k - 2
			unread = 2 * curve.probability(k-2)
		}
		_, total := curve.sumUntil(math.Inf(1), count)
		if total+unread <= negligibleCurvature { // each second difference then counts the same
			s.cutAt(c, int(z*float64(n-2)), n)
			return nil
		}
		low, _ := curve.sumUntil(z*total, count)
		high, _ := curve.sumUntil(z*(total+unread), count)
		if unread == 0 || low == high && low < count && total > negligibleCurvature {
			s.cutAt(c, low, n)
			return nil
		}
	}
}

// negligibleCurvature is the total of the second differences up to which a curve counts as straight.
const negligibleCurvature = 1e-6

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

// sumUntil adds up the sizes of the first count second differences, until the sum exceeds bound. It
// returns the index at which that happens, or count, and the sum.
func (c curve) sumUntil(bound float64, count int) (index int, sum float64) {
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
