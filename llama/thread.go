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
	struct llama_batch_ext *batch;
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
		int32_t status = llama_process(request.context, LLAMA_PROCESS_TYPE_DECODE, request.batch);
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

// decodeThreads lends a thread to each decode. OpenMP keeps a team for each thread that has decoded,
// and stops spinning once they outnumber the cores, so decodes that take turns share one thread.
type decodeThreads struct {
	// bypass decodes in the cgo call, for a model that leaves the cores idle.
	bypass bool

	mu   sync.Mutex
	idle []*decodeThread
}

// decode returns llama_process's status.
func (p *decodeThreads) decode(context *C.struct_llama_context, batch *C.struct_llama_batch_ext) (int32, error) {
	if p.bypass || runtime.GOOS == "windows" { // whose pipes are not C's
		return int32(C.llama_process(context, C.LLAMA_PROCESS_TYPE_DECODE, batch)), nil
	}
	thread, err := p.take()
	if err != nil {
		return 0, err
	}
	defer p.putBack(thread)
	return thread.decode(context, batch)
}

func (p *decodeThreads) take() (*decodeThread, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		thread := new(decodeThread)
		return thread, thread.start()
	}
	thread := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return thread, nil
}

func (p *decodeThreads) putBack(thread *decodeThread) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, thread)
}

// stop must not run beside decode.
func (p *decodeThreads) stop() {
	for _, thread := range p.idle {
		thread.stop()
	}
	p.idle = nil
}

// A decodeThread decodes on a C thread, which Go waits for through a pipe. A cgo call would keep Go's
// monitor thread waking for its first 10 ms, and each time it takes a core from llama.cpp.
type decodeThread struct {
	thread             *C.decode_thread
	requests, statuses pipe
}

type pipe struct{ reader, writer *os.File }

func (t *decodeThread) start() (err error) {
	t.requests.reader, t.requests.writer, err = os.Pipe()
	if err == nil {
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

func (t *decodeThread) decode(context *C.struct_llama_context, batch *C.struct_llama_batch_ext) (status int32, err error) {
	request := C.decode_request{context: context, batch: batch}
	_, err = t.requests.writer.Write(unsafe.Slice((*byte)(unsafe.Pointer(&request)), C.sizeof_decode_request))
	if err == nil {
		err = binary.Read(t.statuses.reader, binary.NativeEndian, &status)
	}
	return status, err
}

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
