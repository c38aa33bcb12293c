package native

import "github.com/wasmsample/wasmsample/host"

// softmax gives each candidate its probability, for a later stage or the caller to read.
type softmax struct{}

func (*softmax) Name() string                { return "softmax" }
func (s *softmax) newStage(int64) host.Stage { return stateless{formula: s} }

func (*softmax) apply(c *host.Candidates) error {
	c.Softmax()
	return nil
}
