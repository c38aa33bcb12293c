//go:build !purego

package kernel

const (
	vectorName = "NEON"
	useVector  = true // every arm64 CPU has it
	useWide    = false
)

func blockMomentsWide(*float32, []float32, float32, float32, float32) {
	panic("there is no wider kernel")
}
