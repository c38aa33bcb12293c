//go:build llama

package llama

/*
#include <stdlib.h>
#include <llama.h>

static void set_flag(int *flag, int value) { __atomic_store_n(flag, value, __ATOMIC_RELAXED); }
static bool is_flag_set(void *flag) { return __atomic_load_n((int *)flag, __ATOMIC_RELAXED); }
static bool keep_loading(float progress, void *flag) { return !is_flag_set(flag); }

static void stop_load_on(struct llama_model_params *params, int *flag) {
	params->progress_callback = keep_loading;
	params->progress_callback_user_data = flag;
}

static void stop_decode_on(struct llama_context *context, int *flag) {
	llama_set_abort_callback(context, is_flag_set, flag);
}
*/
import "C"

import (
	"context"
	"unsafe"
)

// A stopFlag carries a context's cancellation into llama.cpp, which polls it from its own threads.
type stopFlag struct{ flag *C.int }

func newStopFlag() stopFlag { return stopFlag{(*C.int)(C.calloc(1, C.sizeof_int))} }

func (s stopFlag) free() { C.free(unsafe.Pointer(s.flag)) }

func (s stopFlag) attachToLoad(params *C.struct_llama_model_params) { C.stop_load_on(params, s.flag) }

func (s stopFlag) attachToContext(c *C.struct_llama_context) { C.stop_decode_on(c, s.flag) }

// watch sets the flag if ctx ends before the returned function is called.
func (s stopFlag) watch(ctx context.Context) (stopWatching func()) {
	flagIsSet := make(chan struct{})
	cancelCallback := context.AfterFunc(ctx, func() {
		C.set_flag(s.flag, 1)
		close(flagIsSet)
	})
	return func() {
		wasInTime := cancelCallback()
		if !wasInTime {
			<-flagIsSet
			C.set_flag(s.flag, 0)
		}
	}
}
