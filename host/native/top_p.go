package native

import "github.com/wasmsample/wasmsample/host"

func init() {
	register[topP](Description{
		Name:     "top_p",
		Summary:  "Sorts the candidates, and keeps the fewest whose probabilities add up to p.",
		Traits:   host.Traits{Cuts: true},
		Order:    140,
		Settings: []Setting{{Field: "top_p", Param: "p", Off: offAt(1)}, minKeepSetting},
	})
}

type topP struct {
	P       float32 `param:"p" default:"0.95" min:"0" max:"1" doc:"probability mass to keep; 1 keeps all"`
	MinKeep int     `param:"min_keep" default:"0" min:"0" doc:"keep at least this many"`
}

func (s *topP) apply(c *host.Candidates) error {
	if s.P < 1 {
		c.KeepMass(s.P, s.MinKeep)
	}
	return nil
}
