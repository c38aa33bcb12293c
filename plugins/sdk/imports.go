//go:build wasip1

package sdk

import "unsafe"

// A string argument is passed as a pointer and a length.

//go:wasmimport wasmsample load
//go:noescape
func hostLoad(data unsafe.Pointer, dense int32)

//go:wasmimport wasmsample max_logit
func hostMaxLogit() float32

//go:wasmimport wasmsample stats
//go:noescape
func hostStats(out unsafe.Pointer)

//go:wasmimport wasmsample peek_top
//go:noescape
func hostPeekTop(k int32, out unsafe.Pointer) int32

//go:wasmimport wasmsample softmax
func hostSoftmax()

//go:wasmimport wasmsample sort
func hostSort()

//go:wasmimport wasmsample keep_above
func hostKeepAbove(logit float32)

//go:wasmimport wasmsample keep_top
func hostKeepTop(k int32)

//go:wasmimport wasmsample bias
func hostBias(id int32, delta float32)

//go:wasmimport wasmsample select
func hostSelect(id int32)

//go:wasmimport wasmsample random_u32
func hostRandomU32() uint32

//go:wasmimport wasmsample param_number
//go:noescape
func hostParamNumber(name string) float64

//go:wasmimport wasmsample param_text
//go:noescape
func hostParamText(name string, buffer unsafe.Pointer, capacity int32) int32

//go:wasmimport wasmsample vocab_size
func hostVocabSize() int32

//go:wasmimport wasmsample token_flags
func hostTokenFlags(id int32) int32

//go:wasmimport wasmsample token_piece
//go:noescape
func hostTokenPiece(id int32, buffer unsafe.Pointer, capacity int32) int32

//go:wasmimport wasmsample gauge
//go:noescape
func hostGauge(name string, value float64)

//go:wasmimport wasmsample log
//go:noescape
func hostLog(text string)

//go:wasmimport wasmsample error
//go:noescape
func hostError(text string)

// RandomFloat32 draws one word of this stage's stream, as a number in [0, 1). The host seeds,
// resets and clones the stream. It may be drawn from only in Apply and Accept.
func RandomFloat32() float32 {
	return min(float32(hostRandomU32())/(1<<32), 1-0x1p-24)
}

// RandomFloat64 is like RandomFloat32, but draws two words.
func RandomFloat64() float64 {
	low, high := uint64(hostRandomU32()), uint64(hostRandomU32())
	return min(float64(high<<32|low)/(1<<64), 1-0x1p-53)
}

// VocabSize returns the number of tokens, or -1 outside Apply if the host does not know it.
func VocabSize() int { return int(hostVocabSize()) }

// Gauge shows the host a value of interest.
func Gauge(name string, value float64) { hostGauge(name, value) }

// Log writes a line to the host's log.
func Log(text string) { hostLog(text) }
