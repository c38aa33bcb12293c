//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

var useAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT

// Name says which kernels this process runs.
func Name() string {
	if useAVX2 {
		return "AVX2"
	}
	return "plain Go"
}

func maxima(dst, src []float32) bool {
	// The vector code finds NaN by summing. Opposite infinities also sum to NaN, so the
	// reference has the last word.
	if useAVX2 {
		if sum := maximaAVX2(dst, src); sum == sum {
			return false
		}
	}
	return maximaGo(dst, src)
}

func masks(dst []uint64, src []float32, floor float32) int {
	if useAVX2 {
		return masksAVX2(dst, src, floor)
	}
	return masksGo(dst, src, floor)
}

func blockMoments(dst []Moments, src []float32, divisor, top, floor float32) {
	switch {
	case !useAVX2:
		blockMomentsGo(dst, src, divisor, top, floor)
	case len(dst) > 0:
		blockMomentsAVX2(&dst[0].Weight, src, divisor, top, floor)
	}
}

func blockSpreads(dst []Spread, src []float32, top float32) {
	switch {
	case !useAVX2:
		blockSpreadsGo(dst, src, top)
	case len(dst) > 0:
		blockSpreadsAVX2(&dst[0].Count, src, top)
	}
}

func maximum(src []float32) float32 {
	if useAVX2 {
		return maximumAVX2(src)
	}
	return maximumGo(src)
}

func exp(dst, src []float32, top float32) {
	if !useAVX2 {
		expGo(dst, src, top)
		return
	}
	const width = 16
	whole := len(dst) / width * width
	expAVX2(dst[:whole], src, top)
	if whole < len(dst) {
		var tail [width]float32
		copy(tail[:], src[whole:])
		expAVX2(tail[:], tail[:], top)
		copy(dst[whole:], tail[:])
	}
}

func divide(dst, src []float32, divisor float32) {
	whole := 0
	if useAVX2 {
		whole = len(dst) / lanes * lanes
		divideAVX2(dst[:whole], src, divisor)
	}
	divideGo(dst[whole:], src[whole:], divisor)
}

func ranks(dst, keys []int64) {
	if useAVX2 {
		ranksAVX2(dst, keys)
		return
	}
	ranksGo(dst, keys)
}
