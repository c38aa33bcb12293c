package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/wasmsample/wasmsample/internal/bench/reference"
)

var threads = strconv.Itoa(min(runtime.NumCPU(), 8))

const prompt = "Here is a list of the planets, the moons and the other bodies that go round the sun, each with its name, " +
	"its size and what a visitor would see there, written out for a child who has never looked through a telescope:\n"

// records cannot end within a round, so that both sides write as many tokens.
const records = `root ::= ("[" record){50}
record ::= "{\"name\": \"" [A-Z] [a-z]{2,9} "\", \"moons\": " [0-9]{1,2} ", \"sky\": \"" [a-z ]{5,30} "\"}]\n"`

var settings = []struct {
	name   string
	fields object
	// least is the target for our tokens/s over llama-server's.
	least float64
}{
	{"default", object{"top_k": 40, "top_p": 0.95, "min_p": 0.05, "ignore_eos": true}, 0.97},
	{"top-k off", object{"top_k": 0, "top_p": 0.95, "min_p": 0, "ignore_eos": true}, 1},
	{"a grammar", object{"top_k": 40, "top_p": 0.95, "min_p": 0.05, "grammar": records}, 1},
}

// round has each client make one request at once. No prompt is reused.
func round(ctx context.Context, clients []server, seed int, fields object) (perSecond, firstMs float64, err error) {
	time.Sleep(300 * time.Millisecond) // OpenMP's threads spin for 200 after the round before
	streams, begun := make([]stream, len(clients)), time.Now()
	var running sync.WaitGroup
	for i, client := range clients {
		running.Go(func() {
			streams[i] = client.stream(ctx, object{"prompt": prompt, "max_tokens": 64, "temperature": 0.8, "cache_prompt": false, "seed": seed*len(clients) + i}, fields)
		})
	}
	running.Wait()
	for _, s := range streams {
		perSecond, firstMs = perSecond+float64(s.tokens)/time.Since(begun).Seconds(), firstMs+1000*s.first.Seconds()/float64(len(clients))
		err = errors.Join(err, s.err)
	}
	return perSecond, firstMs, err
}

func (b *bench) speed(ctx context.Context) error {
	operator, err := b.startOurs(ctx)
	if err != nil {
		return err
	}
	defer operator.stop()
	ours, err := operator.tenant(ctx, "bench")
	if err != nil {
		return err
	}
	program, err := reference.Tool("llama-server")
	if err != nil {
		return err
	}
	theirs, err := start(ctx, "/health", func(port string) *exec.Cmd {
		return exec.CommandContext(ctx, program, "--host", "127.0.0.1", "--port", port, "--model", b.model, "--threads", threads,
			"--parallel", "8", "--ctx-size", "8192", "--kv-unified", "--cache-ram", "0")
	})
	if err != nil {
		return err
	}
	defer theirs.stop()
	fmt.Println("| settings | clients | tokens/s | llama-server | ratio | first token, ms | llama-server | ratio |\n|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, setting := range settings {
		for _, count := range []int{1, 8} {
			var speeds, firsts [2][]float64
			for i := range 2 * (b.rounds + 1) {
				side := (i + i/2) % 2 // each goes first in turn
				clients := make([]server, count)
				for j := range clients {
					clients[j] = []server{ours, theirs}[side]
				}
				speed, first, err := round(ctx, clients, i/2, setting.fields)
				if err != nil {
					return err
				} else if i >= 2 { // after one to warm up
					speeds[side], firsts[side] = append(speeds[side], speed), append(firsts[side], first)
				}
			}
			speed, first := ratios(speeds[0], speeds[1]), ratios(firsts[0], firsts[1])
			fmt.Printf("| %s | %d | %.1f | %.1f | %s%s | %.0f | %.0f | %s%s |\n", setting.name, count,
				median(speeds[0]), median(speeds[1]), spread(speed), b.verdict(median(speed) >= setting.least),
				median(firsts[0]), median(firsts[1]), spread(first), b.verdict(median(first) <= 1.1))
		}
	}
	return nil
}
