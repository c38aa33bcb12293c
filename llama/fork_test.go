//go:build llama

package llama_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

func TestAForkedSessionDecodesNothingAgain(t *testing.T) {
	eachMemory(t, func(t *testing.T, model *llama.Model, _ testenv.MemoryKind) {
		t.Helper()
		parent := newSession(t, model, 0)
		for _, token := range randomTokens(rand.New(rand.NewPCG(1, 2)), 200) {
			_, err := parent.Decode(t.Context(), tokens{token})
			require.NoError(t, err)
		}
		fork, err := parent.Fork(t.Context())
		require.NoError(t, err)
		defer fork.Close()
		assert.Equal(t, 200, fork.DecodedLen())

		want, err := parent.Decode(t.Context(), tokens{1})
		require.NoError(t, err)
		got, err := fork.Decode(t.Context(), tokens{1})
		require.NoError(t, err)
		assert.InDeltaSlice(t, want, got, 1e-5, "far closer than decoding the tokens again in a batch would give")

		require.NoError(t, parent.Truncate(150))
		require.NoError(t, fork.Truncate(150))
		assert.Positive(t, fork.DecodedLen())
		assert.Equal(t, parent.DecodedLen(), fork.DecodedLen(), "the fork has its parent's checkpoints and window")
	})
}
