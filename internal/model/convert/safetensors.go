package convert

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

var le = binary.LittleEndian

var dtypes = map[string]struct {
	width int64
	read  func([]byte) float32
}{
	"F32":  {4, func(b []byte) float32 { return math.Float32frombits(le.Uint32(b)) }},
	"F16":  {2, func(b []byte) float32 { return float16.Frombits(le.Uint16(b)).Float32() }},
	"BF16": {2, func(b []byte) float32 { return math.Float32frombits(uint32(le.Uint16(b)) << 16) }},
}

type storedTensor struct {
	Dtype   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// readSafetensors lists a file's tensors by name. Their values are read on demand.
func readSafetensors(file io.ReaderAt, size int64) ([]gguf.Tensor, error) {
	const lengthBytes, maxHeaderBytes = 8, 100_000_000
	var length int64
	err := binary.Read(io.NewSectionReader(file, 0, size), le, &length)
	if err != nil || length < 0 || length > min(size-lengthBytes, maxHeaderBytes) {
		return nil, errors.New("not a safetensors file, or a truncated one")
	}
	var header map[string]storedTensor
	if err := json.NewDecoder(io.NewSectionReader(file, lengthBytes, length)).Decode(&header); err != nil {
		return nil, fmt.Errorf("the header is not valid: %w", err)
	}
	delete(header, "__metadata__")
	data := io.NewSectionReader(file, lengthBytes+length, size-lengthBytes-length)

	var tensors []gguf.Tensor
	for _, name := range slices.Sorted(maps.Keys(header)) {
		stored := header[name]
		if start, end := stored.Offsets[0], stored.Offsets[1]; start < 0 || end < start || end > data.Size() {
			return nil, fmt.Errorf("tensor %.80q lies outside the file, which may be truncated", name)
		}
		tensors = append(tensors, gguf.Tensor{
			Name:   name,
			Shape:  stored.Shape,
			Values: func() ([]float32, error) { return stored.read(data) },
		})
	}
	return tensors, nil
}

func (t storedTensor) read(data io.ReaderAt) ([]float32, error) {
	dtype, ok := dtypes[t.Dtype]
	if !ok {
		return nil, fmt.Errorf("the type %.20q is not supported", t.Dtype)
	}
	raw := make([]byte, t.Offsets[1]-t.Offsets[0])
	wanted := float64(dtype.width) // an integer could overflow, and then match by accident
	for _, size := range t.Shape {
		wanted *= float64(max(size, 0))
	}
	if wanted == 0 || wanted != float64(len(raw)) {
		return nil, fmt.Errorf("%d bytes do not make the shape %v", len(raw), t.Shape)
	}
	if _, err := data.ReadAt(raw, t.Offsets[0]); err != nil {
		return nil, err
	}
	values := make([]float32, int64(len(raw))/dtype.width)
	for i := range values {
		values[i] = dtype.read(raw[int64(i)*dtype.width:])
	}
	return values, nil
}
