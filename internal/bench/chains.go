package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/manifest"
)

// A Chain is a list of stages that both we and llama.cpp can build. A stage whose name starts with "wasm "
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

const pluginPrefix = "wasm "

// asPlugin returns the bundled plugin that does the same as a native stage.
func asPlugin(native reference.Stage) reference.Stage {
	return stage(pluginPrefix+native.Name, native.Params)
}

func dry(lastN int) reference.Stage {
	return stage("dry", host.Params{
		"multiplier": 0.8, "base": 1.75, "allowed_length": 2, "last_n": lastN, "breakers": []string{},
	})
}

// Chains returns the chains that the benchmark runs.
func Chains() []Chain {
	var (
		greedy          = stage("greedy", nil)
		dist            = stage("dist", nil)
		topK            = stage("top_k", host.Params{"k": 40})
		topP            = stage("top_p", host.Params{"p": 0.9})
		minP            = stage("min_p", host.Params{"p": 0.02})
		typical         = stage("typical", host.Params{"p": 0.9})
		topNSigma       = stage("top_n_sigma", host.Params{"n": 1})
		temperature     = stage("temperature", host.Params{"t": 0.8})
		dynamic         = stage("temperature", host.Params{"t": 0.8, "range": 0.3, "exponent": 1})
		penalties       = stage("penalties", host.Params{"last_n": 64, "repeat": 1.1})
		xtc             = stage("xtc", host.Params{"probability": 0.5, "threshold": 0.1})
		mirostat        = stage("mirostat", host.Params{"version": 2, "tau": 5, "eta": 0.1})
		mirostat1       = stage("mirostat", host.Params{"version": 1, "tau": 5, "eta": 0.1, "m": 100})
		adaptiveP       = stage("adaptive_p", host.Params{"target": 0.5, "decay": 0.9})
		defaultTopP     = stage("top_p", host.Params{"p": 0.95})
		defaultMinP     = stage("min_p", host.Params{"p": 0.05})
		fivefold        = Targets{Speedup: 5}
		tenfold         = Targets{Speedup: 10}
		tenfoldAndFloor = Targets{Speedup: 10, Floors: 2}
	)
	type stages = []reference.Stage
	defaults := stages{topK, defaultTopP, defaultMinP, temperature, dist}
	return []Chain{
		{Name: "greedy", Stages: stages{greedy}, Targets: tenfoldAndFloor},
		{Name: "default", Stages: defaults, Targets: tenfoldAndFloor},
		{Name: "penalties, default", Stages: append(stages{penalties}, defaults...), History: 64, Targets: tenfold},
		{Name: "dry, default", Stages: append(stages{dry(8192)}, defaults...), History: 8192, Targets: tenfold},
		{Name: "top_p, temperature, dist", Stages: stages{topP, temperature, dist}, Targets: tenfold},
		{Name: "min_p, xtc, temperature, dist", Stages: stages{minP, xtc, temperature, dist}, Targets: tenfold},
		{
			Name:    "min_p, wasm xtc, temperature, dist",
			Stages:  stages{minP, asPlugin(xtc), temperature, dist},
			Targets: fivefold,
		},
		{Name: "temperature, dist", Stages: stages{temperature, dist}, Targets: tenfold},
		{Name: "typical, dist", Stages: stages{typical, dist}, Targets: tenfold},
		{Name: "top_n_sigma, dist", Stages: stages{topNSigma, dist}, Targets: tenfold},
		{Name: "temperature, mirostat", Stages: stages{temperature, mirostat}, Targets: tenfold},
		{Name: "temperature, wasm mirostat", Stages: stages{temperature, asPlugin(mirostat)}, Targets: tenfold},
		{Name: "temperature, mirostat 1", Stages: stages{temperature, mirostat1}},
		{Name: "temperature, wasm mirostat 1", Stages: stages{temperature, asPlugin(mirostat1)}},
		{Name: "dynamic temperature, dist", Stages: stages{dynamic, dist}},
		{Name: "min_p, adaptive_p", Stages: stages{minP, adaptiveP}},
	}
}

// Select returns the chains that have the given names, or all if there are no names.
func Select(names []string) (selected []Chain, err error) {
	all := Chains()
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(chain Chain) bool { return chain.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown chain %q; the chains are %s", name, quotedNames(all))
		}
		selected = append(selected, all[i])
	}
	return selected, nil
}

// quotedNames separates the names by spaces, because they contain commas.
func quotedNames(chains []Chain) string {
	var quoted []string
	for _, chain := range chains {
		quoted = append(quoted, "'"+chain.Name+"'")
	}
	return strings.Join(quoted, " ")
}

// Recipe builds our side, through the same code as a user's manifest.
func (c Chain) Recipe(ctx context.Context, options manifest.Options) (*manifest.Recipe, error) {
	spec := &manifest.Spec{Path: c.Name}
	for _, s := range c.Stages {
		if name, isPlugin := strings.CutPrefix(s.Name, pluginPrefix); isPlugin {
			spec.Stages = append(spec.Stages, manifest.StageSpec{Wasm: name, Params: s.Params})
		} else {
			spec.Stages = append(spec.Stages, manifest.StageSpec{Native: name, Params: s.Params})
		}
	}
	return manifest.Build(ctx, spec, options)
}

// Reference builds llama.cpp's side.
func (c Chain) Reference(vocabSize int, seed uint32) (*reference.Chain, error) {
	stages := make([]reference.Stage, len(c.Stages))
	for i, s := range c.Stages {
		stages[i] = stage(strings.TrimPrefix(s.Name, pluginPrefix), s.Params)
	}
	return reference.New(stages, nil, vocabSize, seed)
}
