package native

import "github.com/wasmsample/wasmsample/host"

// topNSigma follows Tang et al., arXiv:2411.07641.
type topNSigma struct {
	_ struct{} `doc:"Bans the candidates that are more than n standard deviations of the logits below the best."`
	N float32  `param:"n" doc:"how many deviations; 0 or less keeps all"`
}

func (*topNSigma) Name() string                { return "top_n_sigma" }
func (s *topNSigma) newStage(int64) host.Stage { return stateless{formula: s} }

func (s *topNSigma) apply(c *host.Candidates) error {
	if s.N > 0 && c.Len() > 1 {
		c.MaskBelow(c.Max() - float32(s.N*c.Deviation()))
	}
	return nil
}
