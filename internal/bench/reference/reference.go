// Package reference drives llama.cpp's own samplers, for the parity tests and the benchmark to
// compare with. It needs the build tag llama; without it, [New] returns llama.ErrUnavailable.
package reference

import "github.com/wasmsample/wasmsample/host"

// A Stage is a native stage's name with its parameters. There are no defaults: a number that
// llama.cpp's sampler takes is 0 unless it is given. Numbers are int or float64, a bias is a
// map[int]float64, and breakers are a []string.
type Stage struct {
	Name   string
	Params host.Params
}
