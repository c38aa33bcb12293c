package host_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleChain() {
	ctx, env := context.Background(), host.Env{VocabSize: 4}
	chain := host.NewChain(env, 42)
	defer chain.Close()
	check(chain.Add(must(native.New("penalties", host.Params{"presence": 10}, env, chain.Seed()))))
	check(chain.Add(must(native.New("greedy", nil, env, chain.Seed()))))

	check(chain.Prime(ctx, []host.Token{2}))
	for range 3 {
		token := must(chain.Sample(ctx, []float32{1, 3, 2, 0}))
		check(chain.Accept(ctx, token))
		fmt.Println(token)
	}
	// Output:
	// 1
	// 0
	// 3
}

// A snapshot rewinds a sequence, as when a draft is rejected.
func ExampleChain_Snapshot() {
	ctx := context.Background()
	chain := host.NewChain(host.Env{}, 42)
	defer chain.Close()
	check(chain.Add(must(native.New("dist", nil, host.Env{}, chain.Seed()))))
	logits := make([]float32, 1000)

	var snapshot host.Snapshot
	defer snapshot.Close()
	check(chain.Snapshot(ctx, &snapshot))
	fmt.Println(must(chain.Sample(ctx, logits)), must(chain.Sample(ctx, logits)))
	check(chain.Restore(ctx, &snapshot))
	fmt.Println(must(chain.Sample(ctx, logits)))
	// Output:
	// 796 183
	// 796
}

func ExampleChain_Distribution() {
	chain := host.NewChain(host.Env{}, 42)
	defer chain.Close()
	check(chain.Add(must(native.New("top_k", host.Params{"k": 2}, host.Env{}, chain.Seed()))))

	for _, r := range must(chain.Distribution(context.Background(), []float32{1, 3, 2, 0})) {
		fmt.Printf("token %d: %.3f\n", r.ID, r.P)
	}
	// Output:
	// token 1: 0.731
	// token 2: 0.269
}

// A stage can be applied on its own.
func ExampleCandidates() {
	stage := must(native.New("min_p", host.Params{"p": 0.1}, host.Env{}, 0))
	defer stage.Close()

	var c host.Candidates
	check(c.Reset([]float32{1, 3, 2, 0}))
	check(stage.Apply(context.Background(), &c))
	for _, r := range c.Records() {
		fmt.Println(r.ID, r.Logit)
	}
	// Output:
	// 0 1
	// 1 3
	// 2 2
}

// Top-a keeps the tokens whose probability is at least a times the square of the greatest.
func ExampleFunc() {
	const a = 0.5
	chain := host.NewChain(host.Env{}, 42)
	defer chain.Close()
	check(chain.Add(host.Func("top_a", func(_ context.Context, c *host.Candidates) error {
		c.KeepAbove(float32(2*float64(c.Max()) - c.Stats().LogSumExp + math.Log(a)))
		return nil
	})))
	fmt.Println(len(must(chain.Distribution(context.Background(), []float32{1, 3, 2, 0}))))
	// Output: 2
}
