package host

import (
	"math"
	"math/rand/v2"
)

// RandomSeed asks for a seed to be chosen at random.
const RandomSeed int64 = -1

// resolveSeed picks random seeds from llama.cpp's range, so that any run can be repeated there.
func resolveSeed(seed int64) int64 {
	if seed == RandomSeed {
		return rand.Int64N(math.MaxUint32)
	}
	return seed
}

const mtWords = 624

// Random is the stream that a stage draws from: MT19937, read as llama.cpp reads it through
// libstdc++. Assigning a Random copies the stream. The zero value is that of seed 0.
type Random struct {
	stream Stream // zero unless Stream.Start made this Random
	seed   int64
	next   int // the word to draw, which is 0 only before seeding
	words  [mtWords]uint32
}

// NewRandom starts a stream. Seeds from 0 to 2³²-2 give llama.cpp's streams, [RandomSeed] gives
// one of those at random, and every other seed gives a stream of its own. A stage should use
// [Stream.Start] instead, since with the chain's seed it would draw the same numbers as dist.
func NewRandom(seed int64) Random {
	r := Random{seed: resolveSeed(seed)}
	r.Reset()
	return r
}

// Reset goes back to the start of the stream.
func (r *Random) Reset() {
	// The high half of a 32-bit seed is 0, so such a seed keeps its standard stream. The high half
	// is mixed in after word 1 has recorded the low half, so no two seeds share a state.
	high := uint32(r.seed >> 32)
	r.words[0] = uint32(r.seed)
	for i := 1; i < mtWords; i++ {
		previous := r.words[i-1]
		r.words[i] = 1812433253*(previous^previous>>30) + uint32(i)
		if i == 2 {
			r.words[i] ^= high
		}
	}
	r.next = mtWords
}

// Uint32 draws one word.
func (r *Random) Uint32() uint32 {
	if r.next == 0 {
		r.Reset()
	}
	if r.next == mtWords {
		r.twist()
	}
	y := r.words[r.next]
	r.next++
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// Float32 draws one word, as a number in [0, 1).
func (r *Random) Float32() float32 {
	return min(float32(r.Uint32())/(1<<32), 1-0x1p-24)
}

// Float64 draws two words, as a number in [0, 1).
func (r *Random) Float64() float64 {
	low := uint64(r.Uint32())
	high := uint64(r.Uint32())
	return min(float64(high<<32|low)/(1<<64), 1-0x1p-53)
}

func (r *Random) twist() {
	for i := range r.words {
		y := r.words[i]&0x80000000 | r.words[(i+1)%mtWords]&0x7fffffff
		r.words[i] = r.words[(i+397)%mtWords] ^ y>>1 ^ (y&1)*0x9908b0df
	}
	r.next = 0
}
