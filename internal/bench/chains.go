package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/manifest"
)

// A Chain is a list of stages that both sides can build. A stage whose name starts with "wasm "
// is a bundled plugin on our side.
type Chain struct {
	Name   string
	Stages []reference.Stage
	// History is how many tokens both sides have accepted before the first row.
	History int
	Targets
}

func stage(name string, params host.Params) reference.Stage {
	return reference.Stage{Name: name, Params: params}
}

// Chains returns the chains that the benchmark runs.
func Chains() []Chain {
	var (
		dist        = stage("dist", nil)
		temperature = stage("temperature", host.Params{"t": 0.8})
		penalties   = stage("penalties", host.Params{"last_n": 64, "repeat": 1.1})
		dry         = stage("dry", host.Params{"multiplier": 0.8, "base": 1.75, "allowed_length": 2, "last_n": 8192, "breakers": []string{}})
		minP        = stage("min_p", host.Params{"p": 0.02})
		xtc         = host.Params{"probability": 0.5, "threshold": 0.1}
		mirostat    = host.Params{"version": 2, "tau": 5, "eta": 0.1}
		mirostat1   = host.Params{"version": 1, "tau": 5, "eta": 0.1, "m": 100}
		defaults    = []reference.Stage{
			stage("top_k", host.Params{"k": 40}), stage("top_p", host.Params{"p": 0.95}), stage("min_p", host.Params{"p": 0.05}), temperature, dist,
		}
	)
	type stages = []reference.Stage
	tenfold, nearFloor := Targets{Speedup: 10}, Targets{Speedup: 10, Floors: 2}
	return []Chain{
		{"greedy", stages{stage("greedy", nil)}, 0, nearFloor},
		{"default", defaults, 0, nearFloor},
		{"penalties, default", append(stages{penalties}, defaults...), 64, tenfold},
		{"dry, default", append(stages{dry}, defaults...), 8192, tenfold},
		{"top_p, temperature, dist", stages{stage("top_p", host.Params{"p": 0.9}), temperature, dist}, 0, tenfold},
		{"min_p, xtc, temperature, dist", stages{minP, stage("xtc", xtc), temperature, dist}, 0, tenfold},
		{"min_p, wasm xtc, temperature, dist", stages{minP, stage("wasm xtc", xtc), temperature, dist}, 0, Targets{Speedup: 5}},
		{"temperature, dist", stages{temperature, dist}, 0, tenfold},
		{"typical, dist", stages{stage("typical", host.Params{"p": 0.9}), dist}, 0, tenfold},
		{"top_n_sigma, dist", stages{stage("top_n_sigma", host.Params{"n": 1}), dist}, 0, tenfold},
		{"temperature, mirostat", stages{temperature, stage("mirostat", mirostat)}, 0, tenfold},
		{"temperature, wasm mirostat", stages{temperature, stage("wasm mirostat", mirostat)}, 0, tenfold},
		{"temperature, mirostat 1", stages{temperature, stage("mirostat", mirostat1)}, 0, Targets{}},
		{"temperature, wasm mirostat 1", stages{temperature, stage("wasm mirostat", mirostat1)}, 0, Targets{}},
		{"dynamic temperature, dist", stages{stage("temperature", host.Params{"t": 0.8, "range": 0.3, "exponent": 1}), dist}, 0, Targets{}},
		{"min_p, adaptive_p", stages{minP, stage("adaptive_p", host.Params{"target": 0.5, "decay": 0.9})}, 0, Targets{}},
	}
}

// Select returns the chains that have the given names, or all if there are no names.
func Select(names []string) (selected []Chain, err error) {
	all := Chains()
	if len(names) == 0 {
		return all, nil
	}
	var known []string
	for _, chain := range all {
		known = append(known, "'"+chain.Name+"'") // the names hold commas
	}
	for _, name := range names {
		i := slices.Index(known, "'"+name+"'")
		if i < 0 {
			return nil, fmt.Errorf("unknown chain %q; the chains are %s", name, strings.Join(known, " "))
		}
		selected = append(selected, all[i])
	}
	return selected, nil
}

// Recipe builds our side through a manifest, as a user would.
func (c Chain) Recipe(ctx context.Context, options manifest.Options) (*manifest.Recipe, error) {
	var stages []map[string]any
	for _, s := range c.Stages {
		kind := "native"
		name, isPlugin := strings.CutPrefix(s.Name, "wasm ")
		if isPlugin {
			kind = "wasm"
		}
		stages = append(stages, map[string]any{kind: name, "params": s.Params})
	}
	text, err := yaml.Marshal(map[string]any{"version": 1, "stages": stages})
	if err != nil {
		return nil, err
	}
	return manifest.Parse(ctx, c.Name, text, options)
}

// Reference builds llama.cpp's side.
func (c Chain) Reference(vocabSize int, seed uint32) (*reference.Chain, error) {
	stages := make([]reference.Stage, len(c.Stages))
	for i, s := range c.Stages {
		stages[i] = stage(strings.TrimPrefix(s.Name, "wasm "), s.Params)
	}
	return reference.New(stages, nil, vocabSize, seed)
}
