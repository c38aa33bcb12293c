package native

import "github.com/wasmsample/wasmsample/host"

type softmax struct {
	_ struct{} `doc:"Gives each candidate its probability, for a later stage or the caller to read."`
}

func (*softmax) Name() string                { return "softmax" }
func (s *softmax) newStage(int64) host.Stage { return stateless{formula: s} }

func (*softmax) apply(c *host.Candidates) error {
	c.Softmax()
	return nil
}
