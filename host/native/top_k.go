package native

import "github.com/wasmsample/wasmsample/host"

type topK struct {
	_ struct{} `doc:"Sorts the candidates, and keeps the k best."`

	K int `param:"k" default:"40" doc:"how many to keep; 0 or less keeps all"`
}

func (*topK) Name() string                { return "top_k" }
func (s *topK) newStage(int64) host.Stage { return stateless{formula: s} }

func (s *topK) apply(c *host.Candidates) error {
	c.KeepTop(s.K)
	return nil
}
