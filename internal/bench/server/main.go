// Bench times `wasmsample serve` beside llama-server, with many tenants, and with a hostile one.
// It starts each server itself, on loopback. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"

	"github.com/wasmsample/wasmsample/internal/model/resolve"
)

type bench struct {
	program, model, scratch string
	rounds, tenants         int
	missed                  bool
}

func main() {
	log.SetFlags(0)
	var b bench
	flag.StringVar(&b.program, "program", "bin/wasmsample", "the `FILE` to run")
	flag.StringVar(&b.model, "model", resolve.DefaultModel, "a GGUF file or hf:owner/name")
	flag.IntVar(&b.rounds, "rounds", 9, "times to measure each side")
	flag.IntVar(&b.tenants, "tenants", 200, "how many tenants upload a plugin")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		log.Fatal(err)
	} else if b.missed {
		log.Fatal("a target was missed")
	}
}

func (b *bench) run(only []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b.model, err = resolve.Model(ctx, b.model, os.Stderr)
	if err != nil {
		return err
	}
	b.scratch, err = os.MkdirTemp("", "server-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	parts := map[string]func(context.Context) error{"speed": b.speed, "tenants": b.manyTenants, "neighbour": b.neighbour}
	if len(only) == 0 {
		only = []string{"speed", "tenants", "neighbour"}
	}
	for _, name := range only {
		if parts[name] == nil {
			return fmt.Errorf("the parts are speed, tenants and neighbour, not %q", name)
		} else if err := parts[name](ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (b *bench) verdict(met bool) string {
	if met {
		return ""
	}
	b.missed = true
	return " (missed)"
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// ratios pairs each round with its twin, which ran in the same conditions.
func ratios(ours, theirs []float64) (r []float64) {
	for i := range ours {
		r = append(r, ours[i]/theirs[i])
	}
	return r
}

func spread(r []float64) string {
	return fmt.Sprintf("%.2f (%.2f to %.2f)", median(r), quantile(r, 0.25), quantile(r, 0.75))
}
