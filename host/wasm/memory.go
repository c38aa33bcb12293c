package wasm

import "github.com/tetratelabs/wazero/experimental"

const (
	pageSize  = 64 << 10
	maxMemory = 1<<32 - pageSize // so that a size fits 32 bits
)

// A linearMemory backs one instance's memory, up to a limit.
type linearMemory struct {
	region
	limit   uint64
	bytes   []byte // as the guest sees them
	refused bool   // during this call, the guest asked for more than the limit
}

func newMemory(limit int64, pages uint32) (*linearMemory, error) {
	m := &linearMemory{limit: uint64(min(limit, maxMemory)) / pageSize * pageSize}
	if err := m.reserve(max(m.limit, pageSize)); err != nil {
		return nil, err
	}
	bytes, err := m.grow(uint64(pages) * pageSize)
	if err != nil {
		m.Free()
		return nil, err
	}
	m.bytes = bytes
	return m, nil
}

// Allocate implements [experimental.MemoryAllocator].
func (m *linearMemory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

// Reallocate implements [experimental.LinearMemory].
func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > m.limit {
		m.refused = true
		return nil
	}
	bytes, err := m.grow(size)
	if err != nil {
		return nil
	}
	m.bytes = bytes
	return bytes
}

// Free implements [experimental.LinearMemory]. Freeing again does nothing.
func (m *linearMemory) Free() {
	m.bytes = nil
	m.release()
}
