//go:build !unix

package wasm

// A region is on Go's heap.
type region struct{ whole []byte }

func (r *region) reserve(uint64) error {
	r.whole = []byte{}
	return nil
}

func (r *region) grow(size uint64) ([]byte, error) {
	r.whole = append(r.whole, make([]byte, size-uint64(len(r.whole)))...)
	return r.whole, nil
}

func (r *region) release() { r.whole = nil }
