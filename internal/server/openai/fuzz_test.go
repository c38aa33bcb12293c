package openai_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/preset"
	"github.com/wasmsample/wasmsample/internal/server/openai"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

func FuzzRequests(f *testing.F) {
	f.Add(`{"messages": [{"role": "user", "content": [{"type": "text", "text": "a"}]}], "response_format": {"type": "json_schema", "json_schema": {"schema": {}}}}`)
	f.Add(`{"prompt": [[1, 2]], "n": 2, "stop": ["a"], "seed": 1, "logit_bias": [[1, false]], "samplers": "kpt", "mirostat": 1, "dry_multiplier": 1}`)
	f.Add(`{"input": ["a"], "encoding_format": "base64"}`)
	f.Fuzz(func(t *testing.T, body string) {
		_, err := openai.ParseEmbeddings([]byte(body))
		errs := []error{err}
		for _, parse := range []func([]byte) (*openai.Request, error){openai.ParseChat, openai.ParseCompletion} {
			r, err := parse([]byte(body))
			errs = append(errs, err)
			if err == nil {
				assert.LessOrEqual(t, r.N*max(1, len(r.Prompts)), openai.MaxChoices)
				text, err := preset.Defaults{}.Chain(r.Sampling)
				assert.NotEqual(t, text == nil, err == nil)
				_, _ = preset.Additions(r.Sampling) // it must not panic
			}
		}
		for _, err := range errs {
			if _, isProblem := errors.AsType[*problem.Problem](err); err != nil && !isProblem {
				t.Errorf("the client is not told of %v", err)
			}
		}
	})
}

// FuzzStops holds streaming to the plain rule: at the first token with which the text has a stop string, it ends before the earliest.
func FuzzStops(f *testing.F) {
	vocab := testenv.Vocab{"a", "b", "ab", "bba", "é", ""}
	f.Add([]byte{0, 0, 2, 3}, "aab", "bb")
	f.Add([]byte{4, 3, 5, 0}, "aa", "éx")
	f.Fuzz(func(t *testing.T, tokens []byte, first, second string) {
		if first == "" || second == "" {
			return
		}
		var got, want string
		choice := openai.NewChoice(&openai.Request{Stops: []string{first, second}, Logprobs: -1}, vocab, func(d openai.Delta) { got += d.Text })
		for _, b := range tokens {
			token := host.Token(int(b) % len(vocab))
			want += vocab.Piece(token)
			end := min(strings.Index(want+"\xff"+first, first), strings.Index(want+"\xff"+second, second))
			if err := choice.Add(token); strings.Contains(want, first) || strings.Contains(want, second) {
				require.ErrorIs(t, err, openai.ErrStopped)
				want = want[:end]
				break
			}
		}
		assert.Equal(t, want, got+choice.Finish(generate.EndOfText).Text)
	})
}
