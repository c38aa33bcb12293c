package gguf

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// Magic starts every file.
const Magic = "GGUF"

// maxText is the format's limit on a key. It is also applied to the texts that are returned.
const maxText = 1<<16 - 1

// scalars holds a value of each type of fixed size, at the type's code.
var scalars = [...]func() any{
	0: fresh[uint8], 1: fresh[int8], 2: fresh[uint16], 3: fresh[int16], 4: fresh[uint32], 5: fresh[int32],
	6: fresh[float32], 7: fresh[bool], 10: fresh[uint64], 11: fresh[int64], 12: fresh[float64],
}

func fresh[T any]() any { return new(T) }

// ReadMetadata returns the settings whose keys have a prefix, without it. Each is a float64, a
// bool or a string; a list is an error. It reads no further than the metadata.
func ReadMetadata(r io.Reader, prefix string) (map[string]any, error) {
	d := decoder{r: bufio.NewReader(r)}
	var header struct {
		Magic            [len(Magic)]byte
		Version          uint32
		Tensors, Entries uint64
	}
	d.read(&header)
	switch {
	case d.err != nil:
	case !bytes.Equal(header.Magic[:], []byte(Magic)):
		return nil, errors.New("not a GGUF file")
	case header.Version != 2 && header.Version != 3:
		return nil, fmt.Errorf("GGUF version %d is not supported; only little-endian files of versions 2 and 3 are", header.Version)
	}
	found := map[string]any{}
	for i := uint64(0); i < header.Entries && d.err == nil; i++ {
		key, kind := d.text(), next[uint32](&d)
		if name, wanted := strings.CutPrefix(key, prefix); !wanted {
			d.skip(kind)
		} else if found[name] = d.value(kind); d.err != nil {
			d.err = fmt.Errorf("%.80q: %w", key, d.err)
		}
	}
	if errors.Is(d.err, io.EOF) || errors.Is(d.err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the file ends within its metadata; it may be truncated")
	}
	return found, d.err
}

// A decoder does nothing after its first error.
type decoder struct {
	r   *bufio.Reader
	err error
}

func (d *decoder) read(into any) {
	if d.err == nil {
		d.err = binary.Read(d.r, le, into)
	}
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("the metadata is damaged: "+format, args...)
	}
}

func next[T any](d *decoder) (x T) {
	d.read(&x)
	return x
}

func (d *decoder) text() string {
	length := next[uint64](d)
	if length > maxText {
		d.fail("a text of %d bytes is over the limit of %d", length, maxText)
		return ""
	}
	text := make([]byte, length)
	d.read(text)
	return string(text)
}

func (d *decoder) scalar(kind uint32) any {
	if kind >= uint32(len(scalars)) || scalars[kind] == nil {
		d.fail("a value of type %d cannot be here", kind)
		return new(bool)
	}
	return scalars[kind]()
}

func (d *decoder) value(kind uint32) any {
	if kind == typeString {
		return d.text()
	}
	pointer := d.scalar(kind)
	d.read(pointer)
	if flag, ok := pointer.(*bool); ok {
		return *flag
	}
	// By way of text, a float32 of 0.95 stays 0.95.
	number, _ := strconv.ParseFloat(fmt.Sprint(reflect.ValueOf(pointer).Elem()), 64)
	return number
}

// skip passes over a value. Like llama.cpp, it refuses a list of lists.
func (d *decoder) skip(kind uint32) {
	count := uint64(1)
	if kind == typeArray {
		kind, count = next[uint32](d), next[uint64](d)
	}
	if kind != typeString {
		d.discard(count, binary.Size(d.scalar(kind)))
		return
	}
	for ; count > 0 && d.err == nil; count-- {
		d.discard(next[uint64](d), 1)
	}
}

func (d *decoder) discard(count uint64, size int) {
	if count > math.MaxInt32/uint64(size) {
		d.fail("a value of %d items is over the limit of 2 GiB", count)
	}
	if d.err == nil {
		_, d.err = d.r.Discard(int(count) * size)
	}
}
