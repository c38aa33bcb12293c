package meter_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero/api"

	"github.com/wasmsample/wasmsample/internal/testenv"
)

// BenchmarkScan finds the greatest logit among 128,256 records, with and without the meter in turns.
func BenchmarkScan(b *testing.B) {
	const records, target = 128_256, 1.5
	for name, code := range map[string][]byte{
		"Go": testenv.BuildPlugin(b, "./testdata/go"),
		"C":  build(b, clang+" -O2"),
	} {
		b.Run(name, func(b *testing.B) {
			before, after := beforeAndAfter(b, code)
			var times [2][]time.Duration
			scans := []api.Function{before.ExportedFunction("scan"), after.ExportedFunction("scan")}
			for b.Loop() {
				for i, scan := range scans {
					start := time.Now()
					_, err := scan.Call(b.Context(), records)
					times[i] = append(times[i], time.Since(start))
					require.NoError(b, err)
				}
			}
			median := func(i int) float64 { return float64(slices.Sorted(slices.Values(times[i]))[len(times[i])/2]) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(0)/1e3, "µs-plain")
			b.ReportMetric(median(1)/1e3, "µs-metered")
			b.ReportMetric(median(1)/median(0), "ratio")
			b.ReportMetric(target, "target")
		})
	}
}
