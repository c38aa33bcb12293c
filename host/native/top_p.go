package native

import "github.com/wasmsample/wasmsample/host"

type topP struct {
	_ struct{} `doc:"Sorts the candidates, and keeps the fewest whose probabilities add up to p."`

	P       float32 `param:"p" default:"0.95" min:"0" max:"1" doc:"probability mass to keep; 1 keeps all"`
	MinKeep int     `param:"min_keep" default:"0" min:"0" doc:"keep at least this many"`
}

func (*topP) Name() string                { return "top_p" }
func (s *topP) newStage(int64) host.Stage { return stateless{formula: s} }

func (s *topP) apply(c *host.Candidates) error {
	if s.P < 1 {
		c.KeepMass(s.P, s.MinKeep)
	}
	return nil
}
