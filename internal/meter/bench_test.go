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
		"text": testenv.Assemble(b, `(module (memory 24) (func (export "scan") (param $end i32) (result f32) (local $at i32) (local $best f32)
			(local.set $end (i32.mul (local.get $end) (i32.const 12)))
			(loop
			  (if (f32.gt (f32.load offset=4 (local.get $at)) (local.get $best)) (then (local.set $best (f32.load offset=4 (local.get $at)))))
			  (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 12))) (local.get $end))))
			(local.get $best)))`),
		"C": build(b, clang+" -O2"),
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
