package manifest_test

import (
	"context"
	"fmt"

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
	if err == nil {
		err = chain.Accept(ctx, token)
	}
	fmt.Println(token, err)
	// Output: 2 <nil>
}
