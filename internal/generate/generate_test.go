package generate_test

import (
	"context"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

// A recital is a decoder that favours token 0, then 1, and so on.
type recital struct{ size, step, room int }

func (d *recital) Room() int { return d.room }

func (d *recital) Rewind(count int) error {
	d.step, d.room = d.step-count, d.room+count
	return nil
}

func (d *recital) Decode(_ context.Context, tokens []host.Token) ([]float32, error) {
	logits := make([]float32, d.size)
	logits[d.step] = 1
	d.step, d.room = d.step+1, d.room-len(tokens)
	return logits, nil
}

type chunks []string

func (c *chunks) Write(p []byte) (int, error) {
	*c = append(*c, string(p))
	return len(p), nil
}

func TestRun(t *testing.T) {
	euro := testenv.Vocab{"5\xe2\x82", "\xac", "</s>"}
	for name, test := range map[string]struct {
		pieces          testenv.Vocab
		maxTokens, room int
		want            string
		stop            generate.Stop
	}{
		"a character in two tokens":      {euro, -1, 99, "5€", generate.EndOfText},
		"a character cut short":          {euro, 1, 99, "5", generate.TokenLimit},
		"no tokens":                      {euro, 0, 99, "", generate.TokenLimit},
		"a byte that fits no character":  {testenv.Vocab{"a\xff", "b", "</s>"}, -1, 99, "a\ufffdb", generate.EndOfText},
		"control tokens are not printed": {testenv.Vocab{"a", "<s>", "b", "</s>"}, -1, 99, "ab", generate.EndOfText},
		"the context fills":              {testenv.Vocab{"a", "b", "c", "</s>"}, -1, 2, "ab", generate.ContextFull},
	} {
		t.Run(name, func(t *testing.T) {
			greedy, err := native.New("greedy", nil, host.Env{}, 0)
			require.NoError(t, err)
			chain := host.NewChain(host.Env{}, 0)
			require.NoError(t, chain.Add(greedy))
			var output chunks
			result, err := generate.Run(t.Context(), generate.Job{
				Decoder: &recital{size: len(test.pieces), room: test.room}, Vocab: test.pieces, Chain: chain,
				Prompt: []host.Token{0}, MaxTokens: test.maxTokens, Output: &output,
			})
			require.NoError(t, err)
			assert.Equal(t, test.stop, result.Stop)
			assert.Equal(t, test.want, strings.Join(output, ""))
			for _, chunk := range output {
				assert.True(t, utf8.ValidString(chunk), "%q", chunk)
			}
		})
	}
}

func TestContextSize(t *testing.T) {
	for _, test := range []struct{ asked, prompt, maxTokens, want int }{{0, 10, 5, 15}, {0, 10, -1, 4106}, {0, 8000, -1, 8192}, {99, 10, 500, 99}} {
		got, err := generate.ContextSize(test.asked, 8192, test.prompt, test.maxTokens)
		require.NoError(t, err)
		assert.Equal(t, test.want, got)
	}
	_, err := generate.ContextSize(0, 8192, 9000, 1)
	require.EqualError(t, err, "the prompt is 9000 tokens long, but the model's context holds only 8192")
}
