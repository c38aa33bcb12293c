package native

import "github.com/wasmsample/wasmsample/host"

// epsilonCutoff follows Hewitt et al., arXiv:2210.15191.
type epsilonCutoff struct {
	_       struct{} `doc:"Keeps, in their order, the candidates whose probability is at least epsilon, or else the best."`
	Epsilon float32  `param:"epsilon" min:"0" max:"1" doc:"least probability, such as 0.0003; 0 keeps all"`
	MinKeep int      `param:"min_keep" default:"0" min:"0" doc:"keep at least this many"`
}

func (*epsilonCutoff) Name() string                { return "epsilon_cutoff" }
func (s *epsilonCutoff) newStage(int64) host.Stage { return stateless{formula: s} }

func (s *epsilonCutoff) apply(c *host.Candidates) error {
	if s.Epsilon > 0 {
		keepLikely(c, float64(s.Epsilon), s.MinKeep)
	}
	return nil
}
