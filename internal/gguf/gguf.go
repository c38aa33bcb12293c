// Package gguf writes version 3 of llama.cpp's model format, and reads its metadata.
package gguf

import "encoding/binary"

// Magic starts every file.
const Magic = "GGUF"

// Metadata values are uint32, int32, float32, bool, string, []int32 or []string.
type Metadata map[string]any

// MoreEndsKey is wasmsample's own key, for the tokens that end generation beyond the three that
// llama.cpp has keys for. Its value is a JSON list in a string, since llama.cpp's API returns no
// lists of numbers.
const MoreEndsKey = "wasmsample.more_end_token_ids"

// A valueType is the format's code for the type of a value in the metadata.
type valueType uint32

const (
	typeUint8 valueType = iota
	typeInt8
	typeUint16
	typeInt16
	typeUint32
	typeInt32
	typeFloat32
	typeBool
	typeString
	typeArray
	typeUint64
	typeInt64
	typeFloat64
)

// A header starts a file. The metadata follows it, then the table of tensors, then their values.
type header struct {
	Magic                   [len(Magic)]byte
	Version                 uint32
	TensorCount, EntryCount uint64
}

// An arrayHeader comes before the items of a list.
type arrayHeader struct {
	ItemType valueType
	Length   uint64
}

var le = binary.LittleEndian
