//go:build (amd64 || arm64) && !purego

package kernel

// Name says which kernels this process runs.
func Name() string {
	if useWide {
		return vectorName + ", AVX-512"
	} else if useVector {
		return vectorName
	}
	return "plain Go"
}

func maxima(dst, src []float32) bool {
	// The vector code returns NaN if it saw one. AVX2 finds that by summing, and opposite
	// infinities also sum to NaN, so the reference has the last word.
	if useVector {
		if sum := maximaVector(dst, src); sum == sum {
			return false
		}
	}
	return maximaGo(dst, src)
}

func masks(dst []uint64, src []float32, floor float32) int {
	if useVector {
		return masksVector(dst, src, floor)
	}
	return masksGo(dst, src, floor)
}

func blockMoments(dst []Moments, src []float32, divisor, top, floor float32) {
	if paired := len(dst) &^ 1; useWide && paired > 0 {
		blockMomentsWide(&dst[0].Weight, src[:paired*Block], divisor, top, floor)
		dst, src = dst[paired:], src[paired*Block:]
	}
	switch {
	case !useVector:
		blockMomentsGo(dst, src, divisor, top, floor)
	case len(dst) > 0:
		blockMomentsVector(&dst[0].Weight, src, divisor, top, floor)
	}
}

func blockSpreads(dst []Spread, src []float32, top float32) {
	switch {
	case !useVector:
		blockSpreadsGo(dst, src, top)
	case len(dst) > 0:
		blockSpreadsVector(&dst[0].Count, src, top)
	}
}

func maximum(src []float32) float32 {
	if useVector {
		return maximumVector(src)
	}
	return maximumGo(src)
}

func exp(dst, src []float32, top float32) {
	if !useVector {
		expGo(dst, src, top)
		return
	}
	const width = 16
	whole := len(dst) / width * width
	expVector(dst[:whole], src, top)
	if whole < len(dst) {
		var tail [width]float32
		copy(tail[:], src[whole:])
		expVector(tail[:], tail[:], top)
		copy(dst[whole:], tail[:])
	}
}

func divide(dst, src []float32, divisor float32) {
	whole := 0
	if useVector {
		whole = len(dst) / lanes * lanes
		divideVector(dst[:whole], src, divisor)
	}
	divideGo(dst[whole:], src[whole:], divisor)
}

func ranks(dst, keys []int64) {
	if useVector {
		ranksVector(dst, keys)
		return
	}
	ranksGo(dst, keys)
}

// These are written by tools/avx2gen and tools/neongen.

//go:noescape
func maximaVector(dst, src []float32) float32

//go:noescape
func masksVector(dst []uint64, src []float32, floor float32) int

//go:noescape
func blockMomentsVector(dst *float32, src []float32, divisor, top, floor float32)

//go:noescape
func blockSpreadsVector(dst *float32, src []float32, top float32)

//go:noescape
func maximumVector(src []float32) float32

//go:noescape
func expVector(dst, src []float32, top float32)

//go:noescape
func divideVector(dst, src []float32, divisor float32)

//go:noescape
func ranksVector(dst, keys []int64)
