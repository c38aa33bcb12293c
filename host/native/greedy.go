package native

import "github.com/wasmsample/wasmsample/host"

// greedy selects the first candidate that has the greatest logit.
type greedy struct{}

func (*greedy) Name() string                { return "greedy" }
func (s *greedy) newStage(int64) host.Stage { return stateless{formula: s} }

func (*greedy) apply(c *host.Candidates) error {
	c.SelectBest()
	return nil
}
