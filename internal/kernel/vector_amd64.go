//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

const vectorName = "AVX2"

var useVector = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT

// Only the sum of exp gains from AVX-512. The other kernels are limited by the cache's bandwidth.
var useWide = useVector && cpu.X86.HasAVX512F

//go:noescape
func blockMomentsWide(dst *float32, src []float32, divisor, top, floor float32)
