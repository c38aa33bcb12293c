package native

import "github.com/wasmsample/wasmsample/host"

func init() {
	register[greedy](Description{
		Name:    "greedy",
		Summary: "Selects the first candidate that has the greatest logit.",
		Traits:  host.Traits{Selects: true},
		Order:   330,
	})
}

type greedy struct{}

func (*greedy) apply(c *host.Candidates) error {
	c.SelectBest()
	return nil
}

func (*greedy) bound() (lowered, kept int, ok bool) { return 0, 1, true }
