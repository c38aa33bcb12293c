package meter_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/sandbox/meter"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

func TestJoinedDataFillsMemoryAsBefore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 12 {
		text, offset := `(module (memory (export "memory") 1)`, 1000
		for i := range 20 {
			text += fmt.Sprintf(`(data (i32.const %d) "%d")`, offset, 100+i)
			offset += 3 + random.IntN(128)
			switch trial % 3 {
			case 1: // these go backwards too
				offset -= 64
			case 2: // these overlap
				offset = 1000 + random.IntN(30)
			}
		}
		before, after := beforeAndAfter(t, testenv.Assemble(t, text+")"))
		want, _ := before.Memory().Read(0, 1<<16)
		got, _ := after.Memory().Read(0, 1<<16)
		require.Equal(t, want, got, text)
	}
}

func TestCloseDataSegmentsCostAnInstanceAsMuchAsOne(t *testing.T) {
	hostBytes := func(segments int) uint32 {
		text := "(module (memory 1)"
		for i := range segments {
			text += fmt.Sprintf(`(data (i32.const %d) "a")`, 10*i)
		}
		metered, err := meter.Rewrite(testenv.Assemble(t, text+")"), meter.Limits{Effort: 1e6})
		require.NoError(t, err)
		return metered.HostBytes
	}
	require.Equal(t, hostBytes(1), hostBytes(1000))
}
