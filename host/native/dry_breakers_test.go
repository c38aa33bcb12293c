package native

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

func TestBreakersWithOneStartShareTheirTails(t *testing.T) {
	const tokens = 500
	vocab := append(slices.Repeat(testenv.Vocab{"xa"}, tokens), "b", "c")
	var items []any
	for i := range 256 {
		items = append(items, "a"+strings.Repeat("b", 1+i/16)+strings.Repeat("c", i%16))
	}
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	found, err := findBreakers(items, host.Env{Vocab: vocab})
	require.NoError(t, err)
	runtime.GC()
	runtime.ReadMemStats(&after)
	require.Len(t, found.tails, tokens)
	require.Less(t, int64(after.HeapAlloc)-int64(before.HeapAlloc), int64(1000*tokens))
}
