package wasm

import (
	"context"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/wasmsample/wasmsample/abi"
)

// An allocation is space in the guest that the host may write.
type allocation struct{ pointer, size uint32 }

func (a allocation) end() uint64 { return uint64(a.pointer) + uint64(a.size) }

// reserve makes a at least size bytes long. The ABI cannot free, so a regrown one is doubled,
// which wastes less in all than it ends up using. It is never made longer than most.
func (in *instance) reserve(ctx context.Context, a *allocation, size, most int) error {
	if size <= int(a.size) {
		return nil
	}
	wanted := uint32(min(max(size, min(2*int(a.size), most)), math.MaxInt32))
	result, err := in.call(ctx, in.alloc, wanted)
	if err != nil {
		return err
	}
	pointer := uint32(result)
	switch {
	case pointer == 0:
		return in.fail(in.alloc.name, Failed, fmt.Errorf("no room for %d bytes", wanted))
	case pointer%abi.Alignment != 0:
		err = fmt.Errorf("address %d is not a multiple of %d", pointer, abi.Alignment)
	case slices.ContainsFunc([]*allocation{&in.buffer.header, &in.buffer.records, &in.state}, func(other *allocation) bool {
		return other != a && other.size > 0 && uint64(pointer) < other.end() && uint64(other.pointer) < allocation{pointer, wanted}.end()
	}):
		err = fmt.Errorf("address %d overlaps space that it gave before", pointer)
	default:
		_, err = view[byte](in, pointer, wanted)
	}
	if err != nil {
		return in.fail(in.alloc.name, BadAnswer, err)
	}
	*a = allocation{pointer, wanted}
	return nil
}

// view returns count values in the guest's memory, in place. It goes stale when the guest runs,
// since memory may then grow and move. T holds no pointers, and has the same layout in a guest.
func view[T any](in *instance, pointer, count uint32) ([]T, error) {
	size := uint64(count) * uint64(unsafe.Sizeof(*new(T)))
	if uint64(pointer)+size > uint64(len(in.memory.bytes)) {
		return nil, fmt.Errorf("%d bytes at address %d are outside the plugin's memory", size, pointer)
	}
	if count == 0 {
		return nil, nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&in.memory.bytes[pointer])), count), nil
}

// chargedBytes is view for bytes that the host will go through.
func chargedBytes(in *instance, pointer, count uint32) ([]byte, error) {
	bytes, err := view[byte](in, pointer, count)
	if err == nil {
		err = in.charge(int64(count))
	}
	if err != nil {
		return nil, err
	}
	return bytes, nil
}
