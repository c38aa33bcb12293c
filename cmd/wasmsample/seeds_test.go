package main

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

// logbook returns a text of over 600 tokens.
func logbook() (text string) {
	for day := range 42 {
		text += fmt.Sprintf("On day %d the keeper counted %d ships.\n", 10+day, 100+day*day)
	}
	return text
}

// churn keeps starting and ending short requests of some tenants, which frees cells all over the model's cache.
func churn(t *testing.T, tenants ...served) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, s := range tenants {
		running.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				prompt := fmt.Sprint(i, strings.Repeat(" and so on,", i%5*5))
				body := fmt.Sprintf(`{"prompt": %q, "max_tokens": %d}`, prompt, 1+i%7)
				status, text := s.call("POST /v1/completions", body)
				assert.Equal(t, http.StatusOK, status, text)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func TestASeedGivesOneTextWhateverIsCachedOrSharesTheBatch(t *testing.T) {
	model := testenv.Model(t, resolve.DefaultModel)
	// With no cut and a high temperature, the smallest change in the logits soon changes a token.
	const chain = `{"stages": [{"native": "temperature", "params": {"t": 1.3}}, {"native": "dist"}]}`
	start := logbook()
	prompt := start + "Then he wrote a story about them:"
	want := succeed(t, "", "run", "--model", model, "--threads=1", "--manifest", testenv.File(t, "m.json", chain),
		"--raw", "--prompt", prompt, "--seed=7", "-n", "48").stdout
	want = strings.TrimSuffix(want, "\n")

	database := filepath.Join(t.TempDir(), "server.db")
	s := serve(t, database, newTenant(t, database), "--model", model, "--parallel=4", "--context-size=1024")
	other := s
	other.key = strings.TrimSpace(succeed(t, "", "tenant", "create", "other", "--database", database).stdout)
	complete := func(prompt, fields string) gjson.Result {
		return s.ok(t, "POST /v1/completions", fmt.Sprintf(`{"prompt": %q, "manifest": %s, %s}`, prompt, chain, fields))
	}
	check := func(name string) (cached int64) {
		answer := complete(prompt, `"seed": 7, "max_tokens": 48`)
		assert.Equal(t, want, answer.Get("choices.0.text").Str, name)
		assert.True(t, answer.Get("sampler.repeatable").Bool(), name)
		require.Greater(t, answer.Get("usage.prompt_tokens").Int(), int64(600))
		require.Equal(t, int64(48), answer.Get("usage.completion_tokens").Int())
		return answer.Get("usage.prompt_tokens_details.cached_tokens").Int()
	}

	assert.False(t, complete(start, `"max_tokens": 1`).Get("sampler.repeatable").Bool(), "a random seed")
	assert.Zero(t, check("idle, after the same prompt with no seed"))
	assert.Greater(t, check("idle and cached"), int64(600))

	defer churn(t, s, other)()
	complete(start[:len(start)/2]+"The end.", `"seed": 1, "max_tokens": 1`)
	check("busy, and partly cached")
	check("busy")

	const trace = `{"prompt": %q, "raw": true, "manifest": %s, "seed": 7, "max_tokens": 48, "leaders": 0}`
	_, events := s.call("POST /v1/trace", fmt.Sprintf(trace, prompt, chain))
	var traced string
	for event := range strings.SplitSeq(events, "data: ") {
		traced += gjson.Get(event, "output").Str
	}
	assert.Equal(t, want, traced, "the playground's trace")
}

func TestRunSaysWhenItsRandomSeedMayNotRepeatTheText(t *testing.T) {
	model := testenv.TinyModel(t, nil)
	lastLine := func(args ...string) string {
		fixed := []string{"run", "--model", model, "--threads=1", "--ignore-eos", "-n", "1"}
		return succeed(t, "", append(fixed, args...)...).stderr
	}
	const note = "may not repeat"
	long := strings.Repeat("x", 100)
	assert.Contains(t, lastLine("--prompt", long), note)
	assert.NotContains(t, lastLine("--prompt", long, "--seed", "1"), note)
	assert.NotContains(t, lastLine("--prompt", "x"), note)
	assert.Contains(t, lastLine("--prompt", "x", "-n", "300"), note)
}

// On one thread, llama-completion does not split a lone token's attention either.
func TestASeedGivesLlamaCppsTextInALongContext(t *testing.T) {
	both := newTextComparison(t)
	args := []string{"--prompt", logbook() + "Then he", "--seed", "7", "-n", "32", "--temp", "1.3"}
	want := both.theirText(append(args, "--ctx-size", "1024", "--threads", "1")...)
	require.Greater(t, len(want), 50)
	assert.Equal(t, want, both.ourText(append(args, "--context-size", "1024")...))
}
