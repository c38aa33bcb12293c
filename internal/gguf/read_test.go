package gguf_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

// These codes are taken from the format's specification, and not from the package.
const (
	codeUint8 uint32 = iota
	codeInt8
	codeUint16
	codeInt16
	codeUint32
	codeInt32
	codeFloat32
	codeBool
	codeString
	codeArray
	codeUint64
	codeInt64
	codeFloat64
	codeUnknown
)

// encode lays out values as the format does. It takes a []byte as it is.
func encode(values ...any) []byte {
	var b bytes.Buffer
	for _, value := range values {
		if text, ok := value.(string); ok {
			b.Write(encode(uint64(len(text)), []byte(text)))
			continue
		}
		if err := binary.Write(&b, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
	return b.Bytes()
}

// file returns one of version 3, with no tensors.
func file(entries ...[]byte) []byte {
	return encode([]byte("GGUF"), uint32(3), uint64(0), uint64(len(entries)), bytes.Join(entries, nil))
}

var everyType = file(
	encode("p.uint8", codeUint8, uint8(255)),
	encode("p.int8", codeInt8, int8(-128)),
	encode("p.uint16", codeUint16, uint16(65535)),
	encode("p.int16", codeInt16, int16(-300)),
	encode("numbers", codeArray, codeInt16, uint64(3), []int16{1, 2, 3}),
	encode("p.uint32", codeUint32, uint32(math.MaxUint32)),
	encode("p.int32", codeInt32, int32(-70000)),
	encode("p.float32", codeFloat32, float32(0.95)),
	encode("p.infinite", codeFloat32, float32(math.Inf(-1))),
	encode("p.bool", codeBool, true),
	encode("texts", codeArray, codeString, uint64(2), "", "two"),
	encode("p.string", codeString, "é"),
	encode("p.uint64", codeUint64, uint64(1<<63)),
	encode("p.int64", codeInt64, int64(-1<<40)),
	encode("p.float64", codeFloat64, 0.1),
	encode("last.p.", codeString, "last"),
)

func TestOnlyKeysWithThePrefixAreRead(t *testing.T) {
	settings, err := gguf.ReadMetadata(bytes.NewReader(everyType), "p.")
	require.NoError(t, err)
	assert.Equal(t, map[string]any{
		"uint8": 255.0, "int8": -128.0, "uint16": 65535.0, "int16": -300.0,
		"uint32": float64(math.MaxUint32), "int32": -70000.0, "uint64": float64(1 << 63), "int64": float64(-1 << 40),
		"float32": 0.95, "infinite": math.Inf(-1), "float64": 0.1, "bool": true, "string": "é",
	}, settings)

	settings, err = gguf.ReadMetadata(bytes.NewReader(everyType), "last")
	require.NoError(t, err)
	assert.Equal(t, map[string]any{".p.": "last"}, settings, "a value of every type can be skipped")
}

func TestVersion2IsRead(t *testing.T) {
	old := encode([]byte("GGUF"), uint32(2), uint64(0), uint64(1), "a", codeBool, false)
	settings, err := gguf.ReadMetadata(bytes.NewReader(old), "")
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"a": false}, settings)
}

func TestReadingStopsAtTheEndOfTheMetadata(t *testing.T) {
	errDisk := errors.New("the disk failed")
	_, err := gguf.ReadMetadata(io.MultiReader(bytes.NewReader(everyType), iotest.ErrReader(errDisk)), "p.")
	require.NoError(t, err)
	_, err = gguf.ReadMetadata(io.MultiReader(bytes.NewReader(everyType[:50]), iotest.ErrReader(errDisk)), "p.")
	require.ErrorIs(t, err, errDisk)
}

func TestAFileCutAnywhereIsCalledTruncated(t *testing.T) {
	for length := range everyType {
		for _, prefix := range []string{"p.", "last"} {
			_, err := gguf.ReadMetadata(bytes.NewReader(everyType[:length]), prefix)
			require.ErrorContains(t, err, "it may be truncated", "at %d bytes", length)
		}
	}
}

var badFiles = []struct {
	content []byte
	want    string
}{
	{[]byte(strings.Repeat("text", 9)), "not a GGUF file"},
	{encode([]byte("GGUF"), uint32(1), uint64(0), uint64(0)), "GGUF version 1 is not supported"},
	{encode([]byte("GGUF\x00\x00\x00\x03"), uint64(0), uint64(0)), "only little-endian files"},
	{encode([]byte("GGUF"), uint32(3), uint64(0), uint64(math.MaxUint64)), "it may be truncated"},
	{file(encode(uint64(1 << 16))), "a text of 65536 bytes is over the limit of 65535"},
	{file(encode("p.a", codeString, uint64(1<<62))), `"p.a": the metadata is damaged: a text of`},
	{file(encode("p.a", codeUnknown)), `"p.a": the metadata is damaged: a value of type 13 is not allowed`},
	{file(encode("p.a", codeArray, codeBool, uint64(0))), `"p.a": it is a list`},
	{file(encode("a", codeArray, codeArray, uint64(1))), `"a": the metadata is damaged: a value of type 9`},
	{file(encode("a", codeArray, codeUint64, uint64(1<<61))), "over the limit of 2 GiB"},
	{file(encode("a", codeString, uint64(1<<31))), "over the limit of 2 GiB"},
	{file(encode("a", codeArray, codeString, uint64(math.MaxUint64))), "it may be truncated"},
}

func TestBadFilesAreRefused(t *testing.T) {
	for _, test := range badFiles {
		_, err := gguf.ReadMetadata(bytes.NewReader(test.content), "p.")
		require.ErrorContains(t, err, test.want)
	}
}

func TestOnlyATextThatIsReturnedHasALimit(t *testing.T) {
	longest := strings.Repeat("x", 1<<16-1)
	content := file(encode("skipped", codeString, longest+longest), encode("p.a", codeString, longest))
	settings, err := gguf.ReadMetadata(bytes.NewReader(content), "p.")
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"a": longest}, settings)
}

// FuzzReadMetadata checks the types that are returned, and that skipping a value agrees with reading it.
func FuzzReadMetadata(f *testing.F) {
	f.Add(everyType)
	for _, test := range badFiles {
		f.Add(test.content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		settings, err := gguf.ReadMetadata(bytes.NewReader(content), "p.")
		if err != nil {
			return
		}
		for key, value := range settings {
			switch value.(type) {
			case float64, bool, string:
			default:
				t.Fatalf("%q is a %T", key, value)
			}
		}
		_, err = gguf.ReadMetadata(bytes.NewReader(content), "p.no such key")
		require.NoError(t, err)
	})
}
