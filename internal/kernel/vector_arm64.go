//go:build !purego

package kernel

const (
	vectorName = "NEON"
	useVector  = true // every arm64 CPU has it
)
