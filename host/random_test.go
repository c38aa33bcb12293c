package host_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wasmsample/wasmsample/host"
)

func TestRandomIsMT19937(t *testing.T) {
	// The C++ standard gives the 10,000th word for the default seed.
	random := host.NewRandom(5489)
	for range 9999 {
		random.Uint32()
	}
	assert.Equal(t, uint32(4123659995), random.Uint32())
}

func TestEachSeedHasItsOwnRepeatableStream(t *testing.T) {
	seen := map[float64]int64{}
	for _, seed := range []int64{0, 42, 1<<32 + 42, 2<<32 + 42, 1<<32 - 1, -2, -1 << 63} {
		random := host.NewRandom(seed)
		first := random.Float64()
		assert.NotContains(t, seen, first, "seed %d", seed)
		seen[first] = seed
		random.Reset()
		assert.Equal(t, first, random.Float64())
	}
}

func TestTheZeroRandomIsSeedZero(t *testing.T) {
	zero, seeded := host.Random{}, host.NewRandom(0)
	for range 2000 {
		assert.Equal(t, seeded.Uint32(), zero.Uint32())
	}
}
