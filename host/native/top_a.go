package native

import (
	"math"

	"github.com/wasmsample/wasmsample/host"
)

func init() {
	register[topA](Description{
		Name: "top_a",
		Summary: "Keeps, in their order, the candidates whose probability is at least a times the square of " +
			"the greatest.",
		Traits:   host.Traits{Cuts: true},
		Order:    160,
		Settings: []Setting{{Field: "top_a", Param: "a", Off: offAt(0)}, minKeepSetting},
	})
}

type topA struct {
	A       float32 `param:"a" default:"0.2" min:"0" max:"1" doc:"strength; 0 keeps all"`
	MinKeep int     `param:"min_keep" default:"0" min:"0" doc:"keep at least this many"`
}

func (s *topA) apply(c *host.Candidates) error {
	if s.A > 0 {
		best := math.Exp(float64(c.Max()) - c.Stats().LogSumExp)
		keepLikely(c, float64(s.A)*best*best, s.MinKeep)
	}
	return nil
}
