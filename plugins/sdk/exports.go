//go:build wasip1

package sdk

import (
	"unsafe"

	"github.com/wasmsample/wasmsample/abi"
)

// The garbage collector cannot see the host's references, so these keep that memory alive.
var (
	allocations [][]byte
	lastSpan    []byte
)

var candidates Candidates

// Only the host calls these, which linters cannot see.
var _ = []any{
	samplerABIV1, samplerAlloc, samplerName, samplerDescribe, samplerInit,
	samplerApply, samplerAccept, samplerReset, samplerClone,
}

func span(b []byte) uint64 {
	lastSpan = b
	return uint64(abi.NewSpan(uint32(uintptr(unsafe.Pointer(unsafe.SliceData(b)))), uint32(len(b))))
}

func status(err error) int32 {
	if err == nil {
		return 0
	}
	hostError(err.Error())
	return 1
}

//go:wasmexport sampler_abi_v1
func samplerABIV1() {}

//go:wasmexport sampler_alloc
func samplerAlloc(size uint32) unsafe.Pointer {
	space := make([]byte, size+abi.Alignment)
	allocations = append(allocations, space)
	address := uintptr(unsafe.Pointer(&space[0]))
	padding := (abi.Alignment - address%abi.Alignment) % abi.Alignment
	return unsafe.Pointer(&space[padding])
}

//go:wasmexport sampler_name
func samplerName() uint64 {
	if plugin.sampler == nil {
		panic("call sdk.Register from an init function")
	}
	return span([]byte(plugin.name))
}

//go:wasmexport sampler_describe
func samplerDescribe() uint64 { return span(describe(plugin.sampler)) }

var initialized bool

//go:wasmexport sampler_init
func samplerInit(state unsafe.Pointer, length uint32) int32 {
	if !initialized { // later calls restore a snapshot, and have the same parameters
		if err := start(plugin.sampler); err != nil {
			return status(err)
		}
		initialized = true
	}
	samplerReset()
	if stateful, ok := plugin.sampler.(Stateful); ok && length > 0 {
		return status(stateful.RestoreState(unsafe.Slice((*byte)(state), length)))
	}
	return 0
}

//go:wasmexport sampler_apply
func samplerApply(array unsafe.Pointer) int32 {
	candidates.array = (*abi.Array)(array)
	return status(plugin.sampler.Apply(&candidates))
}

//go:wasmexport sampler_accept
func samplerAccept(token, source int32) int32 {
	if accepter, ok := plugin.sampler.(Accepter); ok {
		return status(accepter.Accept(token, source == abi.SourcePrompt))
	}
	return 0
}

//go:wasmexport sampler_reset
func samplerReset() {
	if stateful, ok := plugin.sampler.(Stateful); ok {
		stateful.Reset()
	}
}

//go:wasmexport sampler_clone
func samplerClone() uint64 {
	if stateful, ok := plugin.sampler.(Stateful); ok {
		return span(stateful.AppendState(lastSpan[:0]))
	}
	return 0
}
