package generate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/generate"
)

func TestContextSize(t *testing.T) {
	const trained = 8192
	for _, test := range []struct{ asked, prompt, maxTokens, want int }{
		{prompt: 10, maxTokens: 5, want: 15},
		{prompt: 10, maxTokens: -1, want: 4106},
		{prompt: 8000, maxTokens: -1, want: trained},
		{asked: 99, prompt: 10, maxTokens: 500, want: 99},
	} {
		got, err := generate.ContextSize(test.asked, trained, test.prompt, test.maxTokens)
		require.NoError(t, err)
		assert.Equal(t, test.want, got)
	}
	_, err := generate.ContextSize(0, trained, 9000, 1)
	require.EqualError(t, err, "the prompt is 9000 tokens long, but the model's context holds only 8192")
}
