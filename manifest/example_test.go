package manifest_test

import (
	"context"
	"fmt"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/manifest"
)

func Example() {
	ctx := context.Background()
	recipe, err := manifest.Parse(ctx, "chain.yaml", []byte(`
seed: 42
stages:
  - native: top_k
    params: {k: 3}
  - wasm: xtc
    params: {probability: 1, threshold: 0.2}
  - native: greedy
`), manifest.Options{})
	if err != nil {
		panic(err)
	}
	defer recipe.Close()

	chain, err := recipe.NewChain(ctx, recipe.Seed()) // one for each sequence
	if err != nil {
		panic(err)
	}
	defer chain.Close()

	token, err := chain.Sample(ctx, []float32{1, 3, 2, 0})
	if err != nil {
		panic(err)
	}
	if err := chain.Accept(ctx, token); err != nil {
		panic(err)
	}
	fmt.Println(token)
	// Output: 2
}

func ExampleRecipe_Compose() {
	ctx := context.Background()
	spec := &manifest.Spec{Stages: []manifest.StageSpec{{Wasm: "min_p"}, {Native: "dist"}}}
	base, err := manifest.Build(ctx, spec, manifest.Options{})
	if err != nil {
		panic(err)
	}
	defer base.Close()

	recipe, err := base.Compose(ctx, manifest.Changes{
		Overrides: []manifest.Override{{Stage: "min_p", Param: "p", Value: 0.1, Field: "min_p"}},
		Added:     []manifest.StageSpec{{Native: "logit_bias", Params: host.Params{"bias": map[int]float64{7: -5}}}},
	}, manifest.Options{})
	if err != nil {
		panic(err)
	}
	defer recipe.Close()
	for _, stage := range recipe.Stages() {
		fmt.Println(stage.Kind, stage.Params)
	}
	// Output:
	// logit_bias map[bias:map[7:-5]]
	// min_p map[p:0.1]
	// dist map[]
}
