//go:build llama

package llama

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheckpointsStayWithinTheirLimits(t *testing.T) {
	for size, limit := range map[int]int{1: 2 * maxCheckpoints, checkpointBytes: 2 * minCheckpoints} {
		random := rand.New(rand.NewPCG(1, 2))
		state := make([]byte, size)
		var c checkpoints
		length, fullest := 0, 0
		for range 20000 {
			if random.IntN(50) == 0 {
				length = c.rewind(max(0, length-random.IntN(20))).length
			}
			if c.isDue(length) {
				c.add(length, state)
			}
			require.Less(t, length-c.latest().length, checkpointSpacing)
			length += c.tokensBeforeNext(length, 1+random.IntN(8))
			fullest = max(fullest, len(c.saved))
		}
		require.Equal(t, limit, fullest)
	}
}
