package native

import "github.com/wasmsample/wasmsample/host"

func init() {
	register[topK](Description{
		Name:     "top_k",
		Summary:  "Sorts the candidates, and keeps the k best.",
		Traits:   host.Traits{Cuts: true},
		Order:    110,
		Settings: []Setting{{Field: "top_k", Param: "k", Off: offUnlessPositive()}},
	})
}

type topK struct {
	K int `param:"k" default:"40" doc:"how many to keep; 0 or less keeps all"`
}

func (s *topK) apply(c *host.Candidates) error {
	c.KeepTop(s.K)
	return nil
}

func (s *topK) bound() (lowered, kept int, ok bool) { return 0, max(s.K, 0), true }
