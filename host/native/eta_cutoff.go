package native

import (
	"math"

	"github.com/wasmsample/wasmsample/host"
)

// etaCutoff follows Hewitt et al., arXiv:2210.15191.
func init() {
	register[etaCutoff](Description{
		Name: "eta_cutoff",
		Summary: "Keeps, in their order, the candidates whose probability is at least the lesser of eta and " +
			"√eta · exp(-entropy).",
		Traits:   host.Traits{Cuts: true},
		Order:    180,
		Settings: []Setting{{Field: "eta_cutoff", Param: "eta", Off: offAt(0)}},
	})
}

type etaCutoff struct {
	Eta     float32 `param:"eta" min:"0" max:"1" example:"0.003" doc:"least probability when the entropy is low, such as 0.0009; 0 keeps all"`
	MinKeep int     `param:"min_keep" default:"0" min:"0" doc:"keep at least this many"`
}

func (s *etaCutoff) apply(c *host.Candidates) error {
	if eta := float64(s.Eta); eta > 0 {
		keepLikely(c, min(eta, math.Sqrt(eta)*math.Exp(-c.Stats().Entropy)), s.MinKeep)
	}
	return nil
}
