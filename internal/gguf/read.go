package gguf

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// maxTextBytes is the format's limit on a key. It also applies to the texts that are returned.
const maxTextBytes = 1<<16 - 1

// fixedSizeTypes has the Go type for each type of value but strings and arrays.
var fixedSizeTypes = map[valueType]reflect.Type{
	typeUint8:   reflect.TypeFor[uint8](),
	typeInt8:    reflect.TypeFor[int8](),
	typeUint16:  reflect.TypeFor[uint16](),
	typeInt16:   reflect.TypeFor[int16](),
	typeUint32:  reflect.TypeFor[uint32](),
	typeInt32:   reflect.TypeFor[int32](),
	typeFloat32: reflect.TypeFor[float32](),
	typeBool:    reflect.TypeFor[bool](),
	typeUint64:  reflect.TypeFor[uint64](),
	typeInt64:   reflect.TypeFor[int64](),
	typeFloat64: reflect.TypeFor[float64](),
}

// ReadMetadata returns the settings whose keys have a prefix, without that prefix. Each is a
// float64, a bool or a string; a list is an error. It stops at the end of the metadata.
func ReadMetadata(r io.Reader, prefix string) (map[string]any, error) {
	settings, err := readSettings(bufio.NewReader(r), prefix)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the file ends within its metadata; it may be truncated")
	}
	return settings, err
}

func readSettings(r *bufio.Reader, prefix string) (map[string]any, error) {
	h, err := read[header](r)
	if err != nil {
		return nil, err
	}
	if string(h.Magic[:]) != Magic {
		return nil, errors.New("not a GGUF file")
	}
	if h.Version != 2 && h.Version != 3 {
		const supported = "little-endian files of versions 2 and 3"
		return nil, fmt.Errorf("GGUF version %d is not supported; only %s are", h.Version, supported)
	}
	settings := map[string]any{}
	for range h.EntryCount {
		key, err := readText(r)
		if err != nil {
			return nil, err
		}
		kind, err := read[valueType](r)
		if err != nil {
			return nil, err
		}
		if name, wanted := strings.CutPrefix(key, prefix); wanted {
			settings[name], err = readValue(r, kind)
		} else {
			err = skipValue(r, kind)
		}
		if err != nil {
			return nil, fmt.Errorf("%.80q: %w", key, err)
		}
	}
	return settings, nil
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the metadata is damaged: "+format, args...)
}

func read[T any](r io.Reader) (T, error) {
	var value T
	err := binary.Read(r, le, &value)
	return value, err
}

func readText(r io.Reader) (string, error) {
	length, err := read[uint64](r)
	if err != nil {
		return "", err
	}
	if length > maxTextBytes {
		return "", damaged("a text of %d bytes is over the limit of %d", length, maxTextBytes)
	}
	text := make([]byte, length)
	_, err = io.ReadFull(r, text)
	return string(text), err
}

func fixedSizeType(kind valueType) (reflect.Type, error) {
	goType, ok := fixedSizeTypes[kind]
	if !ok {
		return nil, damaged("a value of type %d is not allowed here", kind)
	}
	return goType, nil
}

func readValue(r io.Reader, kind valueType) (any, error) {
	switch kind {
	case typeString:
		return readText(r)
	case typeBool:
		return read[bool](r)
	case typeArray:
		return nil, errors.New("it is a list, and must be a single value")
	}
	goType, err := fixedSizeType(kind)
	if err != nil {
		return nil, err
	}
	number := reflect.New(goType)
	if err := binary.Read(r, le, number.Interface()); err != nil {
		return nil, err
	}
	// Converting through text keeps a float32 of 0.95 as 0.95.
	return strconv.ParseFloat(fmt.Sprint(number.Elem()), 64)
}

func skipValue(r *bufio.Reader, kind valueType) error {
	if kind != typeArray {
		return skipItems(r, kind, 1)
	}
	array, err := read[arrayHeader](r)
	if err != nil {
		return err
	}
	return skipItems(r, array.ItemType, array.Length)
}

// skipItems passes over several values of one type. Like llama.cpp, it refuses a list of lists.
func skipItems(r *bufio.Reader, kind valueType, count uint64) error {
	if kind != typeString {
		goType, err := fixedSizeType(kind)
		if err != nil {
			return err
		}
		return discard(r, count, uint64(goType.Size()))
	}
	for range count {
		length, err := read[uint64](r)
		if err != nil {
			return err
		}
		if err := discard(r, length, 1); err != nil {
			return err
		}
	}
	return nil
}

func discard(r *bufio.Reader, count, itemSize uint64) error {
	if count > math.MaxInt32/itemSize {
		return damaged("a value of %d items is over the limit of 2 GiB", count)
	}
	_, err := r.Discard(int(count * itemSize))
	return err
}
