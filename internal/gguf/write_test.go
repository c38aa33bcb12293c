package gguf_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

func tensor(name string, storage gguf.Type, shape []int, values ...float32) gguf.Tensor {
	return gguf.Tensor{
		Name:   name,
		Shape:  shape,
		Type:   storage,
		Values: func() ([]float32, error) { return values, nil },
	}
}

func write(t *testing.T, metadata gguf.Metadata, tensors ...gguf.Tensor) []byte {
	t.Helper()
	var file bytes.Buffer
	require.NoError(t, gguf.Write(&file, metadata, tensors))
	return file.Bytes()
}

func padded(b []byte) []byte {
	for len(b)%32 != 0 {
		b = append(b, 0)
	}
	return b
}

var metadata = gguf.Metadata{
	"p.uint32": uint32(7), "p.int32": int32(-7), "p.float32": float32(0.6), "p.bool": true, "p.string": "é",
	"numbers": []int32{1, -1}, "texts": []string{"a", ""},
}

func TestMetadataIsWrittenInOrderOfItsKeys(t *testing.T) {
	assert.Equal(t, padded(file(
		encode("numbers", codeArray, codeInt32, uint64(2), []int32{1, -1}),
		encode("p.bool", codeBool, true),
		encode("p.float32", codeFloat32, float32(0.6)),
		encode("p.int32", codeInt32, int32(-7)),
		encode("p.string", codeString, "é"),
		encode("p.uint32", codeUint32, uint32(7)),
		encode("texts", codeArray, codeString, uint64(2), "a", ""),
	)), write(t, metadata))
}

func TestWrittenMetadataIsReadBack(t *testing.T) {
	content := write(t, metadata, tensor("a", gguf.F32, []int{1}, 1))
	got, err := gguf.ReadMetadata(bytes.NewReader(content), "p.")
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"uint32": 7.0, "int32": -7.0, "float32": 0.6, "bool": true, "string": "é"}, got)
}

func TestTensorsAreDescribedAndThenStoredAligned(t *testing.T) {
	// The largest value is 127, so the scale is 1. Halves round away from zero.
	block := append([]float32{-127, 0.5, -2.5, 1.4}, make([]float32, 28)...)
	const halfOne, halfMinusTwo = uint16(0x3c00), uint16(0xc000)
	assert.Equal(t, slices.Concat(
		padded(encode(
			[]byte("GGUF"), uint32(3), uint64(3), uint64(0),
			"q8", uint32(2), []uint64{32, 1}, uint32(8), uint64(0),
			"f16", uint32(1), []uint64{2}, uint32(1), uint64(64),
			"f32", uint32(2), []uint64{3, 1}, uint32(0), uint64(96),
		)),
		padded(encode(halfOne, []int8{-127, 1, -3, 1}, make([]int8, 28))),
		padded(encode(halfOne, halfMinusTwo)),
		padded(encode([]float32{1, 2, 3})),
	), write(t, nil,
		tensor("q8", gguf.Q8, []int{1, 32}, block...),
		tensor("f16", gguf.F16, []int{2}, 1, -2),
		tensor("f32", gguf.F32, []int{1, 3}, 1, 2, 3),
	))
}

func TestQ8KeepsEachValueWithinItsBlocksStep(t *testing.T) {
	const blockCount, blockLength = 160, 32
	random := rand.New(rand.NewPCG(1, 1))
	values := make([]float32, blockCount*blockLength)
	for block := range slices.Chunk(values[blockLength:], blockLength) { // the first stays all zeros
		deviation := math.Pow(10, 5*random.Float64()-2)
		for i := range block {
			block[i] = float32(deviation * random.NormFloat64())
		}
	}
	content := write(t, nil, tensor("a", gguf.Q8, []int{len(values)}, values...))

	stored := make([]struct {
		Scale  float16.Float16
		Quants [blockLength]int8
	}, blockCount)
	_, err := binary.Decode(content[len(content)-binary.Size(stored):], binary.LittleEndian, stored)
	require.NoError(t, err)
	for i, block := range stored {
		original := values[i*blockLength:][:blockLength]
		step := float64(max(slices.Max(original), -slices.Min(original))) / 127
		for j, quant := range block.Quants {
			// Rounding costs half a step, and the scale's own rounding a little more.
			require.InDelta(t, original[j], float32(quant)*block.Scale.Float32(), 0.6*step)
		}
	}
}

func TestWhatCannotBeStoredIsRefused(t *testing.T) {
	block := func(value float32) []float32 { return slices.Repeat([]float32{value}, 32) }
	infinity, nan := float32(math.Inf(1)), float32(math.NaN())
	for want, bad := range map[string]gguf.Tensor{
		"2 values of type F32 do not make the shape [3]":      tensor("a", gguf.F32, []int{3}, 1, 2),
		"32 values of type Q8_0 do not make the shape [2 16]": tensor("a", gguf.Q8, []int{2, 16}, block(1)...),
		"1 values of type Q8_0 do not make the shape []":      tensor("a", gguf.Q8, nil, 1),
		"the weight 70000 cannot be stored as F16":            tensor("a", gguf.F16, []int{1}, 70000),
		"the weight 1e+07 cannot be stored as Q8_0":           tensor("a", gguf.Q8, []int{32}, block(1e7)...),
		"the weight +Inf cannot be stored as Q8_0":            tensor("a", gguf.Q8, []int{32}, block(infinity)...),
		"the weight NaN cannot be stored as Q8_0":             tensor("a", gguf.Q8, []int{32}, block(nan)...),
	} {
		require.EqualError(t, gguf.Write(io.Discard, nil, []gguf.Tensor{bad}), "tensor a: "+want)
	}
	err := gguf.Write(io.Discard, gguf.Metadata{"size": 1}, nil)
	require.EqualError(t, err, "metadata size has the unsupported type int")
}

func TestOneTensorAtATimeIsLoaded(t *testing.T) {
	var file bytes.Buffer
	var writtenAtLoad []int
	errLoad := errors.New("cannot load")
	lazy := func(name string, err error) gguf.Tensor {
		return gguf.Tensor{Name: name, Shape: []int{1}, Values: func() ([]float32, error) {
			writtenAtLoad = append(writtenAtLoad, file.Len())
			return []float32{1}, err
		}}
	}
	err := gguf.Write(&file, nil, []gguf.Tensor{lazy("a", nil), lazy("b", errLoad), lazy("c", nil)})
	require.ErrorIs(t, err, errLoad)
	require.ErrorContains(t, err, "tensor b")
	assert.Equal(t, []int{128, 160}, writtenAtLoad)
}

// A fullDisk fails the write that would take it past its capacity.
type fullDisk struct{ capacity int }

var errFull = errors.New("the disk is full")

func (d *fullDisk) Write(p []byte) (int, error) {
	if len(p) > d.capacity {
		return 0, errFull
	}
	d.capacity -= len(p)
	return len(p), nil
}

func TestAFailedWriteIsReported(t *testing.T) {
	only := tensor("a", gguf.F32, []int{1}, 1)
	for capacity := range len(write(t, nil, only)) {
		require.ErrorIs(t, gguf.Write(&fullDisk{capacity}, nil, []gguf.Tensor{only}), errFull)
	}
}

func TestTypesHaveLlamaCppsNamesAndCodes(t *testing.T) {
	var names []string
	var fileTypes []uint32
	for _, storage := range gguf.Types {
		names = append(names, storage.String())
		fileTypes = append(fileTypes, storage.FileType())
		assert.True(t, storage.Fits(64))
		assert.Equal(t, storage != gguf.Q8, storage.Fits(48))
	}
	assert.Equal(t, []string{"Q8_0", "F16", "F32"}, names)
	assert.Equal(t, []uint32{7, 1, 0}, fileTypes)
}
