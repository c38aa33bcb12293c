package native

import "github.com/wasmsample/wasmsample/host"

func init() {
	register[keepOne](Description{
		Name:     "keep_one",
		Summary:  "Keeps one token.",
		Traits:   host.Traits{Cuts: true},
		Settings: []Setting{{Field: "only_token", Param: "token", Off: &Off{Value: -1.0, OrLess: true}}},
	})
}

type keepOne struct {
	Token int `param:"token" example:"7" doc:"which"`
}

func (s *keepOne) apply(c *host.Candidates) error {
	if s.Token >= 0 {
		c.Force(host.Token(s.Token))
	}
	return nil
}
