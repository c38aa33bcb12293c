package native

import "github.com/wasmsample/wasmsample/host"

func init() {
	register[softmax](Description{
		Name:    "softmax",
		Summary: "Gives each candidate its probability, for a later stage or the caller to read.",
		Traits:  host.Traits{KeepsSelection: true},
		Order:   220,
	})
}

type softmax struct{}

func (*softmax) apply(c *host.Candidates) error {
	c.Softmax()
	return nil
}
