//go:build unix

package wasm

import "golang.org/x/sys/unix"

// A region is reserved address space. So growing copies nothing, only pages that are touched take
// memory, and the memory goes back to the system as soon as an instance is closed.
type region struct {
	whole  []byte
	usable uint64
}

func (r *region) reserve(size uint64) (err error) {
	r.whole, err = unix.Mmap(-1, 0, int(size), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err
}

func (r *region) grow(size uint64) ([]byte, error) {
	if size > r.usable {
		if err := unix.Mprotect(r.whole[r.usable:size], unix.PROT_READ|unix.PROT_WRITE); err != nil {
			return nil, err
		}
		r.usable = size
	}
	return r.whole[:size:size], nil
}

func (r *region) release() {
	if r.whole != nil {
		_ = unix.Munmap(r.whole) // fails only for what was not mapped
		r.whole = nil
	}
}
