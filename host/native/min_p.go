package native

import (
	"github.com/wasmsample/wasmsample/host"
)

type minP struct {
	_ struct{} `doc:"Keeps, in their order, the candidates whose probability is at least p times the greatest."`

	P       float32 `param:"p" default:"0.05" min:"0" max:"1" doc:"least probability, relative to the best; 0 keeps all"`
	MinKeep int     `param:"min_keep" default:"0" min:"0" doc:"keep at least this many"`
}

func (*minP) Name() string                { return "min_p" }
func (s *minP) newStage(int64) host.Stage { return stateless{formula: s} }

func (s *minP) apply(c *host.Candidates) error {
	if s.P == 0 {
		return nil
	}
	// Compared as logits, so no probability is needed.
	keepAbove(c, c.Max()+log32(s.P), s.MinKeep)
	return nil
}
