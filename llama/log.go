//go:build llama

package llama

/*
#include <llama.h>

void wasmsampleLog(enum ggml_log_level level, char *text, void *data);
*/
import "C"

import (
	"io"
	"strings"
	"sync"
	"unsafe"
)

func captureLog() { C.llama_log_set(C.ggml_log_callback(C.wasmsampleLog), nil) }

// log is global because llama.cpp's is.
var log struct {
	sync.Mutex
	writer     io.Writer
	firstError string
}

// SetLog sends llama.cpp's log to w, for the whole process. By default it is dropped.
func SetLog(w io.Writer) {
	log.Lock()
	defer log.Unlock()
	log.writer = w
}

//export wasmsampleLog
func wasmsampleLog(level C.enum_ggml_log_level, text *C.char, _ unsafe.Pointer) {
	log.Lock()
	defer log.Unlock()
	if level == C.GGML_LOG_LEVEL_ERROR && log.firstError == "" {
		log.firstError = C.GoString(text)
	}
	if log.writer != nil {
		_, _ = io.WriteString(log.writer, C.GoString(text)) // a failing log must not stop decoding
	}
}

// causeMu lets one call at a time take the errors in the log as its own.
var causeMu sync.Mutex

// callWithLoggedCause runs a call that reports failure only by its result, and takes the cause from the log.
func callWithLoggedCause(call func() bool) (cause string, ok bool) {
	causeMu.Lock()
	defer causeMu.Unlock()
	takeLoggedError()
	if call() {
		return "", true
	}
	return takeLoggedError(), false
}

// takeLoggedError returns the first error logged since its last call, without the C function's name.
func takeLoggedError() string {
	log.Lock()
	defer log.Unlock()
	cause := strings.TrimSpace(log.firstError)
	log.firstError = ""
	if function, rest, ok := strings.Cut(cause, ": "); ok && !strings.Contains(function, " ") {
		cause = rest
	}
	if cause == "" {
		return "llama.cpp gave no reason"
	}
	// The cause can quote the file, so control characters become spaces.
	return strings.Map(func(r rune) rune { return max(r, ' ') }, cause)
}
