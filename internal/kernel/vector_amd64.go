//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

const vectorName = "AVX2"

var useVector = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT
