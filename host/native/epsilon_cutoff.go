package native

import "github.com/wasmsample/wasmsample/host"

// epsilonCutoff follows Hewitt et al., arXiv:2210.15191.
func init() {
	register[epsilonCutoff](Description{
		Name: "epsilon_cutoff",
		Summary: "Keeps, in their order, the candidates whose probability is at least epsilon. If there is " +
			"none, it keeps the best.",
		Traits:   host.Traits{Cuts: true},
		Order:    170,
		Settings: []Setting{{Field: "epsilon_cutoff", Param: "epsilon", Off: offAt(0)}},
	})
}

type epsilonCutoff struct {
	Epsilon float32 `param:"epsilon" min:"0" max:"1" example:"0.003" doc:"least probability, such as 0.0003; 0 keeps all"`
	MinKeep int     `param:"min_keep" default:"0" min:"0" doc:"keep at least this many"`
}

func (s *epsilonCutoff) apply(c *host.Candidates) error {
	if s.Epsilon > 0 {
		keepLikely(c, float64(s.Epsilon), s.MinKeep)
	}
	return nil
}
