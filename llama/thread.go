//go:build llama

package llama

/*
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <llama.h>

typedef struct {
	struct llama_context *context;
	struct llama_batch batch;
} decode_request;

typedef struct {
	pthread_t id;
	int requests, statuses;
} decode_thread;

// A request is far shorter than a pipe's atomic write, so it arrives whole.
static void *serve_requests(void *data) {
	decode_thread *thread = data;
	for (;;) {
		decode_request request;
		long got = read(thread->requests, &request, sizeof request);
		if (got < 0 && errno == EINTR) continue;
		if (got != sizeof request) return NULL;
		int32_t status = llama_decode(request.context, request.batch);
		while (write(thread->statuses, &status, sizeof status) < 0 && errno == EINTR) {}
	}
}

static int start_thread(decode_thread *thread) { return pthread_create(&thread->id, NULL, serve_requests, thread); }
*/
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

// A decodeThread decodes on a C thread, which Go waits for through a pipe. A cgo call would keep Go's
// monitor thread waking for its first 10 ms, and each time it takes a core from llama.cpp.
// The zero value is ready, and starts the thread on first use.
type decodeThread struct {
	mu                 sync.Mutex
	thread             *C.decode_thread
	requests, statuses pipe
}

type pipe struct{ reader, writer *os.File }

func (t *decodeThread) start() (err error) {
	if t.requests.reader, t.requests.writer, err = os.Pipe(); err == nil {
		t.statuses.reader, t.statuses.writer, err = os.Pipe()
	}
	if err == nil {
		thread := (*C.decode_thread)(C.malloc(C.sizeof_decode_thread))
		// Fd also makes these two ends block, as C expects.
		thread.requests, thread.statuses = C.int(t.requests.reader.Fd()), C.int(t.statuses.writer.Fd())
		failure := C.start_thread(thread)
		if failure == 0 {
			t.thread = thread
			return nil
		}
		C.free(unsafe.Pointer(thread))
		err = syscall.Errno(failure)
	}
	t.stop()
	return fmt.Errorf("cannot start a thread to decode on: %w", err)
}

// decode returns llama_decode's status. Go memory in the batch must be pinned.
func (t *decodeThread) decode(context *C.struct_llama_context, batch C.struct_llama_batch) (status int32, err error) {
	if t == nil || runtime.GOOS == "windows" { // whose pipes are not C's
		return int32(C.llama_decode(context, batch)), nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.thread == nil {
		if err := t.start(); err != nil {
			return 0, err
		}
	}
	request := C.decode_request{context: context, batch: batch}
	if _, err = t.requests.writer.Write(unsafe.Slice((*byte)(unsafe.Pointer(&request)), C.sizeof_decode_request)); err == nil {
		err = binary.Read(t.statuses.reader, binary.NativeEndian, &status)
	}
	return status, err
}

// stop must not run beside decode.
func (t *decodeThread) stop() {
	_ = t.requests.writer.Close() // which ends the thread
	if t.thread != nil {
		C.pthread_join(t.thread.id, nil)
		C.free(unsafe.Pointer(t.thread))
		t.thread = nil
	}
	// Closing a pipe loses nothing, and one that was never opened only says so.
	_ = errors.Join(t.requests.reader.Close(), t.statuses.reader.Close(), t.statuses.writer.Close())
}
