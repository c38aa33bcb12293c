package native

import (
	"math"

	"github.com/wasmsample/wasmsample/host"
)

func init() {
	register[temperature](Description{
		Name: "temperature",
		Summary: "Divides every logit by t. With a range, it also sorts the candidates, and the temperature rises " +
			"with their entropy from t - range to t + range.",
		Order: 200,
		Settings: []Setting{
			{Field: "temperature", Param: "t", Flag: "temp", Off: offAt(1)},
			{Field: "dynatemp_range", Param: "range", Off: offUnlessPositive()},
			{Field: "dynatemp_exponent", Param: "exponent", Flag: "dynatemp-exp"},
		},
	})
}

type temperature struct {
	T        float32 `param:"t" default:"0.8" doc:"below 1 sharpens, above 1 flattens; 0 or less leaves only the best"`
	Range    float32 `param:"range" default:"0" min:"0" max:"1000" doc:"how far the temperature may move from t; 0 fixes it"`
	Exponent float32 `param:"exponent" default:"1" min:"0" doc:"with a range, the entropy is divided by the greatest possible and raised to this power"`
}

func (s *temperature) apply(c *host.Candidates) error {
	switch {
	case s.Range == 0 && s.T != 1:
		c.Scale(s.T)
	case s.Range == 0 || c.Len() < 2:
		// There is nothing to change.
	case isWholeVocabulary(c):
		c.Scale(s.dynamic(float32(c.Stats().Entropy), c.Len()))
		c.Sort() // after Scale, so that the sort is put off until a later stage needs it
	default:
		c.Scale(s.dynamic(entropy32(c), c.Len()))
	}
	return nil
}

func (s *temperature) dynamic(entropy float32, count int) float32 {
	low, high := max(0, s.T-s.Range), s.T+s.Range
	share := max(0, min(entropy/-log32(1/float32(count)), 1))
	return low + float32((high-low)*float32(math.Pow(float64(share), float64(s.Exponent))))
}

func (s *temperature) bound() (lowered, kept int, ok bool) { return 0, 0, s.Range == 0 }
