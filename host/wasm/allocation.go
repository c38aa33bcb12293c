package wasm

import (
	"context"
	"fmt"
	"math"
	"unsafe"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/internal/violation"
)

// An allocation is space in the guest that the host may write.
type allocation struct{ pointer, size uint32 }

func (a allocation) end() uint64 { return uint64(a.pointer) + uint64(a.size) }

func (a allocation) overlaps(b allocation) bool {
	return b.size > 0 && uint64(a.pointer) < b.end() && uint64(b.pointer) < a.end()
}

// reserve makes a at least size bytes long. The ABI cannot free, so an allocation that has to grow
// is doubled, up to maxSize. The abandoned ones then add up to less than the last.
func (in *instance) reserve(ctx context.Context, a *allocation, size, maxSize int) error {
	if size <= int(a.size) {
		return nil
	}
	doubled := min(2*int(a.size), maxSize)
	wanted := uint32(min(max(size, doubled), math.MaxInt32))
	result, err := in.call(ctx, in.alloc, wanted)
	if err != nil {
		return err
	}
	fresh := allocation{pointer: uint32(result), size: wanted}
	if fresh.pointer == 0 {
		return in.fail(in.alloc.name, Failed, fmt.Errorf("no room for %d bytes", wanted))
	}
	if err := in.checkAllocation(fresh, a); err != nil {
		return in.fail(in.alloc.name, BadAnswer, err)
	}
	*a = fresh
	return nil
}

// checkAllocation checks that fresh is aligned and in bounds, and that it overlaps no allocation
// other than the one that it replaces.
func (in *instance) checkAllocation(fresh allocation, replaced *allocation) error {
	if fresh.pointer%abi.Alignment != 0 {
		return fmt.Errorf("address %d is not a multiple of %d", fresh.pointer, abi.Alignment)
	}
	for _, other := range []*allocation{&in.buffer.header, &in.buffer.records, &in.state} {
		if other != replaced && fresh.overlaps(*other) {
			return fmt.Errorf("address %d overlaps space that it gave before", fresh.pointer)
		}
	}
	_, err := view[byte](in, fresh.pointer, fresh.size)
	return err
}

// view returns count values in the guest's memory, in place. It goes stale when the guest runs,
// since memory may then grow and move. T holds no pointers, and has the same layout in a guest.
func view[T any](in *instance, pointer, count uint32) ([]T, error) {
	size := uint64(count) * uint64(unsafe.Sizeof(*new(T)))
	if uint64(pointer)+size > uint64(len(in.memory.bytes)) {
		return nil, violation.OutsideMemory.Errorf("%d bytes at address %d are outside the plugin's memory",
			size, pointer)
	}
	if count == 0 {
		return nil, nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&in.memory.bytes[pointer])), count), nil
}

// chargedBytes is view for bytes that the host will read or write. It charges fuel for each.
func chargedBytes(in *instance, pointer, count uint32) ([]byte, error) {
	bytes, err := view[byte](in, pointer, count)
	if err != nil {
		return nil, err
	}
	if err := in.charge(int64(count)); err != nil {
		return nil, err
	}
	return bytes, nil
}
