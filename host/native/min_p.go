package native

import "github.com/wasmsample/wasmsample/host"

func init() {
	register[minP](Description{
		Name:     "min_p",
		Summary:  "Keeps, in their order, the candidates whose probability is at least p times the greatest.",
		Traits:   host.Traits{Cuts: true},
		Order:    150,
		Settings: []Setting{{Field: "min_p", Param: "p", Off: offAt(0)}, minKeepSetting},
	})
}

type minP struct {
	P       float32 `param:"p" default:"0.05" min:"0" max:"1" doc:"least probability, relative to the best; 0 keeps all"`
	MinKeep int     `param:"min_keep" default:"0" min:"0" doc:"keep at least this many"`
}

func (s *minP) apply(c *host.Candidates) error {
	if s.P == 0 {
		return nil
	}
	// Compared as logits, so no probability is needed.
	keepAbove(c, c.Max()+log32(s.P), s.MinKeep)
	return nil
}
