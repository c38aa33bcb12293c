package stats_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wasmsample/wasmsample/internal/bench/stats"
)

func TestRatiosAreSummarisedByQuartiles(t *testing.T) {
	ratios := stats.Ratios([]float64{10, 1, 8, 2, 9}, []float64{2, 1, 2, 1, 3})
	assert.Equal(t, "3.00 (2.00 to 4.00)", stats.WithQuartiles(ratios))
	assert.Equal(t, []float64{5, 1, 4, 2, 3}, ratios, "the values keep their order")
}
