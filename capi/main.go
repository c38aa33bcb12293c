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

// The pool is off. It would start instances between calls, and so could call a tokenizer that the
// program has freed.
func init() { wasm.SetPoolSize(0) }

// safely turns a panic into an error, so that none reaches C.
func safely(work func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("a fault in wasmsample itself: %v", r)
		}
	}()
	return work()
}

// report calls work, and makes its result this thread's last error. It returns 0, or -1 for an error.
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

// handles maps each open handle to its value. Unlike with cgo.Handle, a handle that is stale or of
// another kind gives an error and not a panic.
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

// free closes a handle's value. It does nothing for a handle that is not open.
func free[T any](handle C.uint64_t, closeValue func(*T) error) {
	found, err := lookUp[T]("", handle)
	if err != nil {
		return
	}
	deleted := handles.CompareAndDelete(handle, found) // false if another thread freed it first
	if deleted {
		_ = safely(func() error { return closeValue(found) }) // the C function has no result
	}
}
