package gguf

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
)

const (
	writtenVersion = 3
	// alignment is the number of bytes of which each tensor's offset is a multiple.
	alignment = 32
)

// Write writes a whole file. The same arguments always give the same bytes.
func Write(w io.Writer, metadata Metadata, tensors []Tensor) error {
	buffer := put(nil, header{
		Magic:       [len(Magic)]byte([]byte(Magic)),
		Version:     writtenVersion,
		TensorCount: uint64(len(tensors)),
		EntryCount:  uint64(len(metadata)),
	})
	buffer, err := appendMetadata(buffer, metadata)
	if err != nil {
		return err
	}
	buffer = appendTensorTable(buffer, tensors)
	if _, err := w.Write(padded(buffer)); err != nil {
		return err
	}
	for _, tensor := range tensors {
		buffer, err = tensor.appendData(buffer[:0])
		if err != nil {
			return fmt.Errorf("tensor %s: %w", tensor.Name, err)
		}
		if _, err := w.Write(padded(buffer)); err != nil {
			return err
		}
	}
	return nil
}

func appendMetadata(b []byte, metadata Metadata) ([]byte, error) {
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
			b = put(b, key, typeArray, arrayHeader{typeInt32, uint64(len(value))}, value)
		case []string:
			b = put(b, key, typeArray, arrayHeader{typeString, uint64(len(value))})
			for _, item := range value {
				b = put(b, item)
			}
		default:
			return nil, fmt.Errorf("metadata %s has the unsupported type %T", key, value)
		}
	}
	return b, nil
}

// appendTensorTable describes each tensor. The format lists a shape's innermost size first.
func appendTensorTable(b []byte, tensors []Tensor) []byte {
	offset := 0
	for _, tensor := range tensors {
		b = put(b, tensor.Name, uint32(len(tensor.Shape)))
		for _, size := range slices.Backward(tensor.Shape) {
			b = put(b, uint64(size))
		}
		b = put(b, tensor.Type, uint64(offset))
		offset = aligned(offset + tensor.storedBytes())
	}
	return b
}

func aligned(n int) int { return (n + alignment - 1) / alignment * alignment }

func padded(b []byte) []byte { return append(b, make([]byte, aligned(len(b))-len(b))...) }

// put appends strings and values of fixed size.
func put(b []byte, values ...any) []byte {
	for _, value := range values {
		if text, ok := value.(string); ok {
			b = le.AppendUint64(b, uint64(len(text)))
			b = append(b, text...)
		} else {
			b, _ = binary.Append(b, le, value) // fails only for a type of no fixed size
		}
	}
	return b
}
