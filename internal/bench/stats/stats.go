// Package stats summarises a benchmark's repeated measurements.
package stats

import (
	"fmt"
	"slices"
)

// Quantile returns the value whose rank is nearest to q, which is from 0 to 1.
func Quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(q*float64(len(sorted)-1)+0.5)]
}

// Median returns the middle value.
func Median(values []float64) float64 { return Quantile(values, 0.5) }

// Ratios divides each measurement by the baseline's from the same round, which ran in the same conditions.
func Ratios(values, baseline []float64) []float64 {
	ratios := make([]float64, len(values))
	for i := range values {
		ratios[i] = values[i] / baseline[i]
	}
	return ratios
}

// WithQuartiles formats the median, followed by the lower and upper quartiles.
func WithQuartiles(values []float64) string {
	return fmt.Sprintf("%.2f (%.2f to %.2f)", Median(values), Quantile(values, 0.25), Quantile(values, 0.75))
}
