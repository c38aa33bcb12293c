package native

import "github.com/wasmsample/wasmsample/host"

type greedy struct {
	selecting
	_ struct{} `doc:"Selects the first candidate that has the greatest logit."`
}

func (*greedy) Name() string                { return "greedy" }
func (s *greedy) newStage(int64) host.Stage { return stateless{formula: s} }

func (*greedy) apply(c *host.Candidates) error {
	c.SelectBest()
	return nil
}
