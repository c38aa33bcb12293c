//go:build wasip1

package sdk

import "unsafe"

// A string argument is passed as a pointer and a length.

//go:wasmimport wasmsample load
//go:noescape
func hostLoad(data unsafe.Pointer, dense int32)

//go:wasmimport wasmsample max_logit
func hostMaxLogit() float32

//go:wasmimport wasmsample logit
func hostLogit(id int32) float32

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

//go:wasmimport wasmsample mask_below
func hostMaskBelow(logit float32)

//go:wasmimport wasmsample ban_below
func hostBanBelow(logit float32)

//go:wasmimport wasmsample mask
//go:noescape
func hostMask(allowed unsafe.Pointer)

//go:wasmimport wasmsample bias
func hostBias(id int32, delta float32)

//go:wasmimport wasmsample select
func hostSelect(id int32)

//go:wasmimport wasmsample random_u32
func hostRandomU32() uint32

//go:wasmimport wasmsample rewind
func hostRewind(count int32)

//go:wasmimport wasmsample param_number
//go:noescape
func hostParamNumber(name string) float64

//go:wasmimport wasmsample param_text
//go:noescape
func hostParamText(name string, buffer unsafe.Pointer, capacity int32) int32

//go:wasmimport wasmsample vocab_size
func hostVocabSize() int32

//go:wasmimport wasmsample context_size
func hostContextSize() int32

//go:wasmimport wasmsample tokenize
//go:noescape
func hostTokenize(text string, special bool, buffer unsafe.Pointer, capacity int32) int32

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
