package params

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"math"
)

// Digest is equal for two validated values only if they are the same. Unlike a hash of their JSON, it takes no
// memory for their text.
func Digest(value any) []byte {
	d := digester{hash: sha256.New()}
	d.add(value)
	d.flush()
	return d.hash.Sum(nil)
}

type digester struct {
	hash    hash.Hash
	pending []byte
}

func (d *digester) add(value any) {
	switch v := value.(type) {
	case nil:
		d.begin('0', 0)
	case bool:
		kind := byte('f')
		if v {
			kind = 't'
		}
		d.begin(kind, 0)
	case float64:
		d.begin('n', math.Float64bits(v))
	case string:
		d.addText(v)
	case []any:
		d.begin('[', uint64(len(v)))
		for _, item := range v {
			d.add(item)
		}
	case map[string]any:
		d.begin('{', uint64(len(v)))
		for _, key := range SortedKeys(v) {
			d.addText(key)
			d.add(v[key])
		}
	}
}

func (d *digester) addText(text string) {
	d.begin('"', uint64(len(text)))
	d.pending = append(d.pending, text...)
}

// begin writes a value's kind, and its bits or its length.
func (d *digester) begin(kind byte, number uint64) {
	if len(d.pending) > 4<<10 {
		d.flush()
	}
	d.pending = binary.LittleEndian.AppendUint64(append(d.pending, kind), number)
}

func (d *digester) flush() {
	d.hash.Write(d.pending)
	d.pending = d.pending[:0]
}

// Count returns how many values and keys a value has, and how many bytes their texts have.
func Count(value any) (values, textBytes int64) {
	var visit func(value any)
	visit = func(value any) {
		values++
		switch v := value.(type) {
		case string:
			textBytes += int64(len(v))
		case []any:
			for _, item := range v {
				visit(item)
			}
		case map[string]any:
			for key, item := range v {
				values++
				textBytes += int64(len(key))
				visit(item)
			}
		}
	}
	visit(value)
	return values, textBytes
}
