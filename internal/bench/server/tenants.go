package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

func (s server) residentMiB(ctx context.Context) (float64, error) {
	text, err := s.call(ctx, "GET /metrics", nil)
	found := regexp.MustCompile(`(?m)^process_resident_memory_bytes (.*)$`).FindSubmatch(text)
	if found == nil {
		return 0, errors.Join(err, errors.New("the server does not report its memory"))
	}
	size, err := strconv.ParseFloat(string(found[1]), 64)
	return size / (1 << 20), err
}

// install makes a tenant whose chain "own" has the plugin, and times the upload.
func (s server) install(ctx context.Context, name string, code []byte, more string) (tenant server, upload time.Duration, err error) {
	tenant, err = s.tenant(ctx, name)
	if err != nil {
		return tenant, 0, err
	}
	begun := time.Now()
	_, err = tenant.call(ctx, "PUT /v1/plugins/own", code)
	if err == nil {
		upload = time.Since(begun)
		_, err = tenant.call(ctx, "POST /v1/chains/own/revisions", []byte(`stages: [{native: top_k, params: {k: 40}}, {wasm: "upload:own", `+more+`}, {native: dist}]`))
	}
	return tenant, upload, err
}

func (b *bench) manyTenants(ctx context.Context) error {
	fmt.Printf("\n| %d tenants, each with its own | module, KiB | upload and compile, ms | all of them, s | memory, MiB | for each, MiB |\n|---|--:|--:|--:|--:|--:|\n", b.tenants)
	return errors.Join(b.tenantsWith(ctx, "min_p", "Keeps the candidates", "params: {p: 0.05}"), b.tenantsWith(ctx, "xtc", "Now and then removes", "params: {probability: 0.5}"))
}

// tenantsWith writes each tenant's number over the plugin's description, so that no cache is shared.
func (b *bench) tenantsWith(ctx context.Context, plugin, description, params string) error {
	code, err := bundled.Module(plugin)
	if err != nil {
		return err
	}
	operator, err := b.startOurs(ctx)
	if err != nil {
		return err
	}
	defer operator.stop()
	before, err := operator.residentMiB(ctx)
	if err != nil {
		return err
	}
	var uploads []float64
	var total time.Duration
	for i := range b.tenants {
		own := bytes.Replace(code, []byte(description), fmt.Appendf(nil, "%0*d", len(description), i), 1)
		if bytes.Equal(own, code) {
			return fmt.Errorf("%s no longer says %q", plugin, description)
		}
		tenant, upload, err := operator.install(ctx, fmt.Sprint("t", i), own, params)
		if err == nil {
			err = tenant.stream(ctx, object{"prompt": "Once", "max_tokens": 2, "sampler": "own"}).err
		}
		if err != nil {
			return err
		}
		uploads, total = append(uploads, 1000*upload.Seconds()), total+upload
	}
	after, err := operator.residentMiB(ctx)
	fmt.Printf("| %s | %d | %.0f | %.1f | %.0f to %.0f | %.1f |\n", plugin, len(code)>>10, median(uploads), total.Seconds(), before, after, (after-before)/float64(b.tenants))
	return err
}

// Each spins once a sequence has a token, which gets it past the trial of a new revision.
var spinners = []struct{ name, limits, body string }{
	{"until its time is up", "timeout: 250ms", `(loop $l (drop (call $random_u32)) (br $l))`},
	{"for most of its fuel, on each token", "timeout: 250ms", `(local.set $a (i32.const 20000000)) (loop $l (br_if $l (local.tee $a (i32.sub (local.get $a) (i32.const 1)))))`},
}

func (b *bench) neighbour(ctx context.Context) error {
	fmt.Println("\n| a neighbour's plugin spins | tokens/s of four others | without it | ratio | its requests, by status |\n|---|--:|--:|--:|---|")
	for _, spinner := range spinners {
		if err := b.beside(ctx, spinner.name, spinner.limits, spinner.body); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) beside(ctx context.Context, name, limits, body string) error {
	guest := testenv.Guest{More: `(global $begun (mut i32) (i32.const 0))`, Bodies: map[string]string{
		"accept": `(global.set $begun (i32.const 1))`, "apply": `(if (global.get $begun) (then ` + body + `))`,
	}}
	assemble := exec.CommandContext(ctx, "wat2wasm", "-", "--output=-")
	assemble.Stdin = strings.NewReader(guest.Text())
	code, err := assemble.Output()
	if err != nil {
		return fmt.Errorf("wat2wasm: %w", err)
	}
	operator, err := b.startOurs(ctx)
	if err != nil {
		return err
	}
	defer operator.stop()
	hostile, _, err := operator.install(ctx, "hostile", code, "limits: {"+limits+"}")
	others := make([]server, 4)
	for i := 0; i < len(others) && err == nil; i++ {
		others[i], err = operator.tenant(ctx, fmt.Sprint("t", i))
	}
	var speeds [2][]float64
	statuses := map[int]int{}
	for i := 0; i < 2*b.rounds && err == nil; i++ {
		side, stop := i%2, func() {}
		if side == 0 {
			stop = flood(ctx, hostile, statuses)
		}
		var speed float64
		speed, _, err = round(ctx, others, i/2, object{"ignore_eos": true, "max_tokens": 128})
		stop()
		speeds[side] = append(speeds[side], speed)
	}
	if err != nil {
		return err
	}
	var counts []string
	for _, status := range slices.Sorted(maps.Keys(statuses)) {
		counts = append(counts, fmt.Sprintf("%d: %d", status, statuses[status]))
	}
	r := ratios(speeds[0], speeds[1])
	fmt.Printf("| %s | %.1f | %.1f | %s%s | %s |\n", name, median(speeds[0]), median(speeds[1]), spread(r), b.verdict(median(r) >= 0.8), strings.Join(counts, ", "))
	return nil
}

// flood has eight clients send request after request, whatever Retry-After says. One that is stopped counts as 499.
func flood(ctx context.Context, s server, statuses map[int]int) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	var mu sync.Mutex
	for range 8 {
		running.Go(func() {
			for ctx.Err() == nil {
				status, err := 200, s.stream(ctx, object{"prompt": "Once", "max_tokens": 64, "sampler": "own"}).err
				if refused, ok := errors.AsType[refusal](err); ok {
					status = refused.status
				} else if err != nil {
					status = 499
				}
				mu.Lock()
				statuses[status]++
				mu.Unlock()
				time.Sleep(20 * time.Millisecond) // these clients share the server's cores
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}
