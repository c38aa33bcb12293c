// Package gguf writes version 3 of llama.cpp's model format, and reads its metadata.
package gguf

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
)

// Metadata values are uint32, int32, float32, bool, string, []int32 or []string.
type Metadata map[string]any

// MoreEndsKey is our own, for the tokens that end generation beyond the three that llama.cpp has keys
// for. Its value is a JSON list in a string, since llama.cpp's API returns no lists of numbers.
const MoreEndsKey = "wasmsample.more_end_token_ids"

const alignment = 32

// The format's codes for the types of metadata.
const (
	typeUint32  uint32 = 4
	typeInt32   uint32 = 5
	typeFloat32 uint32 = 6
	typeBool    uint32 = 7
	typeString  uint32 = 8
	typeArray   uint32 = 9
)

var le = binary.LittleEndian

// Write writes a whole file.
func Write(w io.Writer, metadata Metadata, tensors []Tensor) error {
	b := put([]byte(Magic), uint32(3), uint64(len(tensors)), uint64(len(metadata)))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		switch value := metadata[key].(type) {
		case uint32:
			b = put(b, key, typeUint32, value)
		case int32:
			b = put(b, key, typeInt32, value)
		case float32:
			b = put(b, key, typeFloat32, value)
		case bool:
			b = put(b, key, typeBool, value)
		case string:
			b = put(b, key, typeString, value)
		case []int32:
			b = put(b, key, typeArray, typeInt32, uint64(len(value)), value)
		case []string:
			b = put(b, key, typeArray, typeString, uint64(len(value)))
			for _, item := range value {
				b = put(b, item)
			}
		default:
			return fmt.Errorf("metadata %s has the unsupported type %T", key, value)
		}
	}
	offset := 0
	for _, t := range tensors {
		b = put(b, t.Name, uint32(len(t.Shape)))
		for _, size := range slices.Backward(t.Shape) {
			b = put(b, uint64(size))
		}
		b = put(b, t.Type, uint64(offset))
		offset = aligned(offset + t.size())
	}
	for i := 0; ; i++ {
		if _, err := w.Write(append(b, make([]byte, aligned(len(b))-len(b))...)); err != nil || i == len(tensors) {
			return err
		}
		var err error
		b, err = tensors[i].appendData(b[:0])
		if err != nil {
			return fmt.Errorf("tensor %s: %w", tensors[i].Name, err)
		}
	}
}

func aligned(n int) int { return (n + alignment - 1) / alignment * alignment }

// put appends strings and values of fixed size.
func put(b []byte, values ...any) []byte {
	for _, value := range values {
		if text, ok := value.(string); ok {
			b = append(le.AppendUint64(b, uint64(len(text))), text...)
		} else {
			b, _ = binary.Append(b, le, value) // fails only for a type of no fixed size
		}
	}
	return b
}
