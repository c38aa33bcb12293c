package native

import "github.com/wasmsample/wasmsample/host"

// temperature divides every logit by T.
type temperature struct {
	T float32 `param:"t" default:"0.8" doc:"below 1 sharpens, above 1 flattens; 0 or less leaves only the best"`
}

func (*temperature) Name() string                { return "temperature" }
func (s *temperature) newStage(int64) host.Stage { return stateless{formula: s} }

func (s *temperature) apply(c *host.Candidates) error {
	if s.T != 1 {
		c.Scale(s.T)
	}
	return nil
}
