package native

import (
	"context"
	"math"

	"github.com/wasmsample/wasmsample/host"
)

func init() {
	register[mirostatConfig](Description{
		Name:    "mirostat",
		Summary: "Cuts the candidates and selects one, adjusting the cut so that the picks' surprise averages tau.",
		Traits:  host.Traits{Selects: true, Cuts: true},
		Order:   310,
		Settings: []Setting{
			{Field: "mirostat", Param: "version", Off: offAt(0)},
			{Field: "mirostat_tau", Param: "tau", Flag: "mirostat-ent"},
			{Field: "mirostat_eta", Param: "eta", Flag: "mirostat-lr"},
		},
	})
}

type mirostatConfig struct {
	Version int     `param:"version" default:"2" min:"1" max:"2" doc:"which algorithm"`
	Tau     float32 `param:"tau" default:"5" min:"0" max:"1000" doc:"target surprise, in bits"`
	Eta     float32 `param:"eta" default:"0.1" min:"0" max:"1000" doc:"learning rate"`
	M       int     `param:"m" default:"100" min:"2" doc:"version 1 fits its curve to this many of the best"`
}

func (c *mirostatConfig) newStage(seed int64) host.Stage {
	s := &mirostat{mirostatConfig: c}
	s.state = mirostatState{random: host.Stream{Seed: seed, Name: s.Name()}.Start(), mu: 2 * c.Tau}
	return s
}

// mirostat follows Basu et al., arXiv:2007.14966.
type mirostat struct {
	*mirostatConfig
	plainState[mirostatState]
}

type mirostatState struct {
	random host.Random
	mu     float32 // the greatest surprise allowed, in bits
}

func (*mirostat) Name() string           { return "mirostat" }
func (s *mirostat) Random() *host.Random { return &s.state.random }

func (s *mirostat) Apply(ctx context.Context, c *host.Candidates) error {
	if err := c.Err(); err != nil {
		return err
	}
	mu := float64(s.state.mu)
	if s.Version == 1 {
		c.KeepTop(s.zipfCut(c, mu))
	} else {
		c.KeepAbove(float32(c.Stats().LogSumExp - float64(mu*math.Ln2) - roundingSlack))
		c.Sort()
	}
	draw(c, &s.state.random)
	token, _ := c.Selected()
	surprise := float32((c.Stats().LogSumExp - float64(c.Logit(token))) / math.Ln2)
	s.state.mu -= float32(s.Eta * (surprise - s.Tau))
	host.Gauge(ctx, "mu", float64(s.state.mu))
	return nil
}

// zipfCut fits a Zipf exponent to the best M candidates, and returns how many to keep for a
// surprise of mu. Where the fit is undefined, as with a banned token among them, it returns 1.
func (s *mirostat) zipfCut(c *host.Candidates, mu float64) int {
	top := c.Top(s.M)
	if len(top) < min(s.M, c.Len()) {
		return 1
	}
	var product, square float64
	for i := range len(top) - 1 {
		t := math.Log(float64(i+2) / float64(i+1))
		product += float64(t * (float64(top[i].Logit) - float64(top[i+1].Logit)))
		square += float64(t * t)
	}
	exponent := product / square
	epsilon := exponent - 1
	k := math.Pow(epsilon*math.Exp2(mu)/(1-math.Pow(float64(c.VocabSize()), -epsilon)), 1/exponent)
	if math.IsNaN(k) || k < 1 {
		return 1
	}
	return int(min(k, math.MaxInt32))
}

func (s *mirostat) Reset(context.Context) error {
	s.state.random.Reset()
	s.state.mu = 2 * s.Tau
	return nil
}

func (s *mirostat) Clone(context.Context) (host.Stage, error) { return new(*s), nil }
