package native

import "github.com/wasmsample/wasmsample/host"

// topNSigma follows Tang et al., arXiv:2411.07641.
func init() {
	register[topNSigma](Description{
		Name:     "top_n_sigma",
		Summary:  "Bans the candidates that are more than n standard deviations of the logits below the best.",
		Traits:   host.Traits{Cuts: true},
		Order:    100,
		Settings: []Setting{{Field: "top_n_sigma", Param: "n", Flag: "top-nsigma", Off: offUnlessPositive()}},
	})
}

type topNSigma struct {
	N float32 `param:"n" example:"1" doc:"how many deviations; 0 or less keeps all"`
}

func (s *topNSigma) apply(c *host.Candidates) error {
	if s.N > 0 && c.Len() > 1 {
		c.MaskBelow(c.Max() - float32(s.N*c.Deviation()))
	}
	return nil
}
