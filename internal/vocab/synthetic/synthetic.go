// Package synthetic makes rows of logits, and a vocabulary, for benchmarks and tests.
package synthetic

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Zipf returns a row whose probabilities fall as a power of rank, with the ranks at random ids.
// The exponent varies between rows, from 1.2 (entropy near 7 bits, at 128k tokens) to 2.2 (near
// 2 bits), as a model is sometimes unsure and sometimes sure.
func Zipf(random *rand.Rand, size int) []float32 {
	exponent := 1.2 + random.Float64()
	top := 15 + 10*random.Float64()
	row := make([]float32, size)
	for rank, id := range random.Perm(size) {
		row[id] = float32(top - exponent*math.Log(float64(rank+1)) + 0.3*random.NormFloat64())
	}
	return row
}

// Flat returns a row of normal noise, whose entropy is within half a nat of the greatest possible.
func Flat(random *rand.Rand, size int) []float32 {
	row := make([]float32, size)
	for id := range row {
		row[id] = float32(random.NormFloat64())
	}
	return row
}

// Ascending returns a row in which every logit is a new maximum, the worst case for a heap.
func Ascending(random *rand.Rand, size int) []float32 {
	rise := 5 + 10*random.Float64()
	row := make([]float32, size)
	for id := range row {
		row[id] = float32(rise * float64(id) / float64(size))
	}
	return row
}

// Equal returns a row in which every logit ties.
func Equal(random *rand.Rand, size int) []float32 {
	return slices.Repeat([]float32{random.Float32()}, size)
}
