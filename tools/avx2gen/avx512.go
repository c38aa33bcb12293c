package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo is meant to read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // avo is meant to read as assembly
	"github.com/mmcloughlin/avo/reg"
)

// blockMomentsWide is blockMoments for pairs of blocks, with one in each half of a vector, so that
// the sums are taken in the same order. Its registers are fixed, since the last steps can reach only
// the first sixteen.
func blockMomentsWide() {
	TEXT("blockMomentsWide", NOSPLIT, "func(dst *float32, src []float32, divisor, top, floor float32)")
	type registers = [group]reg.VecPhysical
	var (
		sums                = [3]reg.VecPhysical{reg.Z0, reg.Z1, reg.Z2}
		highs               = [3]reg.VecPhysical{reg.Y3, reg.Y4, reg.Y5} // the upper half of each sum
		d                   = registers{reg.Z8, reg.Z9, reg.Z10, reg.Z11}
		n                   = registers{reg.Z12, reg.Z13, reg.Z14, reg.Z15}
		r                   = registers{reg.Z16, reg.Z17, reg.Z18, reg.Z19}
		power               = registers{reg.Z20, reg.Z21, reg.Z22, reg.Z23}
		w                   = registers{reg.Z24, reg.Z25, reg.Z26, reg.Z27}
		keep                = [group]reg.OpmaskPhysical{reg.K1, reg.K2, reg.K3, reg.K4}
		divisor, top, floor = reg.Z28, reg.Z29, reg.Z30
		product             = reg.Z31
	)
	number := func(x float32) Mem { return constant(U32(math.Float32bits(x))) }
	dst, src := Mem{Base: Load(Param("dst"), GP64())}, base("src")
	VBROADCASTSS(address("divisor"), divisor)
	VBROADCASTSS(address("top"), top)
	VBROADCASTSS(address("floor"), floor)
	pairs := length("src")
	SHRQ(U8(7), pairs) // a pair of blocks is 128 logits
	repeat("pair", pairs, 1, func() {
		for _, sum := range sums {
			VXORPS(sum.AsX(), sum.AsX(), sum.AsX())
		}
		for first := 0; first < vectorsPerBlock; first += group {
			each(func(i int) {
				VMOVUPS(src.Offset((first+i)*vectorBytes), d[i].AsY())
				VINSERTF64X4(U8(1), src.Offset(blockBytes+(first+i)*vectorBytes), d[i], d[i])
				VDIVPS(divisor, d[i], d[i])
				VCMPPS(U8(greaterOrEqual), floor, d[i], keep[i])
				VSUBPS_Z(top, d[i], keep[i], d[i])
			})
			each(func(i int) { VMULPS_BCST(number(math.Log2E), d[i], n[i]) })
			each(func(i int) { VADDPS_BCST(number(rounder32), n[i], n[i]) })
			each(func(i int) {
				VPSLLD_Z(U8(23), n[i], keep[i], power[i])
				VSUBPS_BCST(number(rounder32), n[i], n[i])
			})
			each(func(i int) {
				VMULPS_BCST(number(ln2High), n[i], product)
				VSUBPS(product, d[i], r[i])
			})
			each(func(i int) {
				VMULPS_BCST(number(ln2Low), n[i], product)
				VSUBPS(product, r[i], r[i])
			})
			each(func(i int) { VMULPS_BCST(number(float32(taylor(degree32))), r[i], w[i]) })
			for k := degree32 - 1; k >= 0; k-- {
				each(func(i int) { VADDPS_BCST(number(float32(taylor(k))), w[i], w[i]) })
				if k > 0 {
					each(func(i int) { VMULPS(r[i], w[i], w[i]) })
				}
			}
			each(func(i int) {
				VMULPS(power[i], w[i], w[i])
				VADDPS(w[i], sums[0], sums[0])
				VMULPS(d[i], w[i], product)
				VADDPS(product, sums[1], sums[1])
				VMULPS(w[i], w[i], w[i])
				VADDPS(w[i], sums[2], sums[2])
			})
		}
		for i, sum := range sums {
			VEXTRACTF64X4(U8(1), sum, highs[i])
		}
		storeFolded(dst, reg.Y0, reg.Y1, reg.Y2)
		storeFolded(dst.Offset(16), highs[0], highs[1], highs[2])
		advance(src, 2*blockBytes)
		advance(dst, 32)
	})
	epilogue()
}
