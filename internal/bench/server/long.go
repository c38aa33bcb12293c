package main

import (
	"context"
	"fmt"
	"time"

	"github.com/wasmsample/wasmsample/internal/bench/stats"
)

// A longRequest has many tokens to decode before its answer.
type longRequest struct {
	name, route string
	body        object
}

func longRequests() []longRequest {
	prompt := func(length, seed int) object {
		return object{"prompt": someTokens(length), "max_tokens": 1, "cache_prompt": false, "seed": seed}
	}
	const random = -1
	return []longRequest{
		{name: "a 500-token prompt", route: completions, body: prompt(500, random)},
		{name: "the same with a seed", route: completions, body: prompt(500, 1)},
		{name: "a 2,000-token prompt", route: completions, body: prompt(2000, random)},
		{name: "the same with a seed", route: completions, body: prompt(2000, 1)},
		{name: "a 2,040-token embedding", route: embeddings, body: object{"input": someTokens(2040)}},
	}
}

// time returns how long the request takes, in milliseconds.
func (r longRequest) time(ctx context.Context, c client) (float64, error) {
	time.Sleep(spinTime)
	start := time.Now()
	_, err := c.call(ctx, r.route, encode(r.body))
	return 1000 * time.Since(start).Seconds(), err
}

// timeInTurn has each client make the request in each round, and returns each client's times.
func (b *bench) timeInTurn(ctx context.Context, r longRequest, clients ...client) ([][]float64, error) {
	times := make([][]float64, len(clients))
	for range b.loadRounds {
		for i, c := range clients {
			ms, err := r.time(ctx, c)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", r.name, err)
			}
			times[i] = append(times[i], ms)
		}
	}
	return times, nil
}

// longPrompts times the first token of long requests: alone, on llama-server, and beside another tenant's stream.
func (b *bench) longPrompts(ctx context.Context) error {
	s, heavy, neighbour, err := b.startWithTenants(ctx)
	if err != nil {
		return err
	}
	defer s.stop()
	theirs, err := b.startLlamaServer(ctx)
	if err != nil {
		return err
	}
	defer theirs.stop()
	stream := load{clients: 1, route: completions, body: always(neighbourRequest)}

	fmt.Println("\n| time to the first token, ms | alone | llama-server | ratio | beside another tenant's stream |")
	fmt.Println("|---|--:|--:|--:|--:|")
	for _, r := range longRequests() {
		clients := []client{heavy}
		if r.route == completions { // this llama-server does not embed
			clients = append(clients, theirs.client)
		}
		time.Sleep(headStart)
		alone, err := b.timeInTurn(ctx, r, clients...)
		if err != nil {
			return err
		}
		stopStream, err := stream.start(ctx, s, neighbour, new(statusCounts))
		if err != nil {
			return err
		}
		contended, err := b.timeInTurn(ctx, r, heavy)
		stopStream()
		if err != nil {
			return err
		}
		peer := " | "
		if len(alone) > 1 {
			ratios := stats.Ratios(alone[0], alone[1])
			peer = fmt.Sprintf("%.0f | %s", stats.Median(alone[1]), stats.WithQuartiles(ratios))
		}
		fmt.Printf("| %s | %.0f | %s | %.0f |\n", r.name, stats.Median(alone[0]), peer, stats.Median(contended[0]))
	}
	return nil
}
