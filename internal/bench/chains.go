package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/reference"
	"github.com/wasmsample/wasmsample/manifest"
)

// A Chain is a list of stages that both sides can build. A stage whose name starts with "wasm "
// is a bundled plugin on our side.
type Chain struct {
	Name   string
	Stages []reference.Stage
	Target float64 // the speed-up wanted on warm synthetic rows, or 0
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
		minP        = stage("min_p", host.Params{"p": 0.02})
		xtc         = host.Params{"probability": 0.5, "threshold": 0.1}
		mirostat    = host.Params{"version": 2, "tau": 5, "eta": 0.1}
		mirostat1   = host.Params{"version": 1, "tau": 5, "eta": 0.1, "m": 100}
		defaults    = []reference.Stage{
			stage("top_k", host.Params{"k": 40}), stage("top_p", host.Params{"p": 0.95}), stage("min_p", host.Params{"p": 0.05}), temperature, dist,
		}
	)
	type stages = []reference.Stage
	return []Chain{
		{"greedy", stages{stage("greedy", nil)}, 8},
		{"default", defaults, 8},
		{"penalties, default", append(stages{penalties}, defaults...), 0},
		{"top_p, temperature, dist", stages{stage("top_p", host.Params{"p": 0.9}), temperature, dist}, 0},
		{"min_p, xtc, temperature, dist", stages{minP, stage("xtc", xtc), temperature, dist}, 0},
		{"min_p, wasm xtc, temperature, dist", stages{minP, stage("wasm xtc", xtc), temperature, dist}, 5},
		{"temperature, dist", stages{temperature, dist}, 0},
		{"temperature, mirostat", stages{temperature, stage("mirostat", mirostat)}, 0},
		{"temperature, wasm mirostat", stages{temperature, stage("wasm mirostat", mirostat)}, 10},
		{"temperature, mirostat 1", stages{temperature, stage("mirostat", mirostat1)}, 0},
		{"temperature, wasm mirostat 1", stages{temperature, stage("wasm mirostat", mirostat1)}, 0},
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
