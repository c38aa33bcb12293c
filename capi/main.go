// Capi is libwasmsample, the C library. libwasmsample.h documents it, and `make lib` builds it.
package main

// #include "bridge.h"
import "C"

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/wasmsample/wasmsample/host/wasm"
)

func main() {}

// A pool would start instances between calls, and so call a tokenizer that the program may have freed.
func init() { wasm.SetPoolSize(0) }

// safely lets no panic reach C.
func safely(work func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("a fault in wasmsample itself: %v", r)
		}
	}()
	return work()
}

// report sets this thread's last error by some work, and returns 0 or -1.
func report(work func() error) C.int {
	err := safely(work)
	if err == nil {
		C.set_last_error(nil, 0)
		return 0
	}
	text := err.Error()
	C.set_last_error((*C.char)(unsafe.Pointer(unsafe.StringData(text))), C.size_t(len(text)))
	return -1
}

// array views the caller's memory.
func array[T, CT any](name string, pointer *CT, count C.size_t) ([]T, error) {
	switch {
	case count > math.MaxInt32:
		return nil, fmt.Errorf("%s has %d items, which is too many", name, count)
	case pointer == nil && count > 0:
		return nil, fmt.Errorf("%s is NULL", name)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(pointer)), count), nil
}

// Unlike cgo's own handles, these give an error for one that is stale or of another kind.
var (
	handles    sync.Map
	lastHandle atomic.Uint64
)

func newHandle(value any) C.uint64_t {
	handle := C.uint64_t(lastHandle.Add(1))
	handles.Store(handle, value)
	return handle
}

func lookUp[T any](kind string, handle C.uint64_t) (*T, error) {
	value, _ := handles.Load(handle)
	if found, ok := value.(*T); ok {
		return found, nil
	}
	return nil, fmt.Errorf("%d is not the handle of an open %s", handle, kind)
}

// free does nothing for a handle that is not open.
func free[T any](handle C.uint64_t, closeIt func(*T) error) {
	if found, err := lookUp[T]("", handle); err == nil && handles.CompareAndDelete(handle, found) {
		_ = safely(func() error { return closeIt(found) }) // nothing could be done about it
	}
}
