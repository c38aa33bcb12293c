package gguf

import (
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"
)

// A Tensor is a named array of weights.
type Tensor struct {
	Name  string
	Shape []int // outermost first, as in PyTorch
	Type  Type
	// Values is called once, when the tensor is written, so that one at a time is in memory.
	Values func() ([]float32, error)
}

// A Type is how a tensor's values are stored. Each constant is the format's code for it.
type Type uint32

// The types that can be written.
const (
	F32 Type = 0
	F16 Type = 1
	// Q8 is llama.cpp's Q8_0: each block of a row has a float16 scale, and a signed byte for each value.
	Q8 Type = 8
)

const q8Block = 32

// Types lists the types that can be written, smallest first.
var Types = []Type{Q8, F16, F32}

// String returns llama.cpp's name for the type.
func (t Type) String() string { return map[Type]string{F32: "F32", F16: "F16", Q8: "Q8_0"}[t] }

// FileType returns the value of general.file_type for a model that is mostly of this type.
func (t Type) FileType() uint32 { return map[Type]uint32{F32: 0, F16: 1, Q8: 7}[t] }

// Fits reports whether rows of some length can be stored as this type.
func (t Type) Fits(rowLength int) bool { return t != Q8 || rowLength%q8Block == 0 }

func (t Tensor) count() int {
	n := 1
	for _, size := range t.Shape {
		n *= size
	}
	return n
}

func (t Tensor) storedBytes() int {
	switch t.Type {
	case Q8:
		return t.count() / q8Block * (2 + q8Block)
	case F16:
		return 2 * t.count()
	default:
		return 4 * t.count()
	}
}

func (t Tensor) appendData(b []byte) ([]byte, error) {
	values, err := t.Values()
	if err != nil {
		return nil, err
	}
	rowsFit := t.Type != Q8 || len(t.Shape) > 0 && Q8.Fits(t.Shape[len(t.Shape)-1])
	if len(values) != t.count() || !rowsFit {
		return nil, fmt.Errorf("%d values of type %v do not make the shape %v", len(values), t.Type, t.Shape)
	}
	b = slices.Grow(b, t.storedBytes())
	switch t.Type {
	case Q8:
		return appendQ8(b, values)
	case F16:
		return appendF16(b, values)
	default:
		return put(b, values), nil
	}
}

func appendF16(b []byte, values []float32) ([]byte, error) {
	for _, value := range values {
		half := float16.Fromfloat32(value)
		if !half.IsFinite() {
			return nil, fmt.Errorf("the weight %v cannot be stored as %v", value, F16)
		}
		b = le.AppendUint16(b, half.Bits())
	}
	return b, nil
}

// appendQ8 rounds as llama.cpp's quantiser does, so that both write the same bytes.
func appendQ8(b []byte, values []float32) ([]byte, error) {
	for block := range slices.Chunk(values, q8Block) {
		var largest float32
		for _, value := range block {
			largest = max(largest, value, -value)
		}
		scale := largest / math.MaxInt8
		half := float16.Fromfloat32(scale)
		if !half.IsFinite() {
			return nil, fmt.Errorf("the weight %v cannot be stored as %v", largest, Q8)
		}
		inverse := 1 / scale
		if math.IsInf(float64(inverse), 0) {
			inverse = 0
		}
		b = le.AppendUint16(b, half.Bits())
		for _, value := range block {
			b = append(b, byte(int8(math.Round(float64(value*inverse)))))
		}
	}
	return b, nil
}
