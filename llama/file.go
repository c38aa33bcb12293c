//go:build llama

package llama

/*
#include <stdlib.h>
#include <gguf.h>
*/
import "C"

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"unsafe"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

// checkGGUF explains the commonest mistakes better than llama.cpp's log does.
func checkGGUF(path string) error {
	magic := make([]byte, len(gguf.Magic))
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		_, err = io.ReadFull(file, magic)
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", path, pathError.Err)
	}
	if string(magic) != gguf.Magic {
		return fmt.Errorf("%s: not a GGUF file", path)
	}
	return nil
}

// isCompleteGGUF reports whether a GGUF file's header can be read, and its last tensor ends within it.
func isCompleteGGUF(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	file := C.gguf_init_from_file(cPath, C.struct_gguf_init_params{no_alloc: true})
	if file == nil {
		return false
	}
	defer C.gguf_free(file)
	var end C.size_t
	for i := range C.gguf_get_n_tensors(file) {
		start := C.gguf_get_data_offset(file) + C.gguf_get_tensor_offset(file, i)
		end = max(end, start+C.gguf_get_tensor_size(file, i))
	}
	return uint64(end) <= uint64(info.Size())
}

// unsupportedKind matches llama.cpp's messages for a valid file of a kind that it does not know.
// It has no error code for that case.
var unsupportedKind = regexp.MustCompile(
	`unknown model architecture|unknown pre-tokenizer|unknown tokenizer|invalid ggml type`)

// loadFailureAdvice returns what to add to llama.cpp's cause for not loading a model.
func loadFailureAdvice(path, cause string) string {
	switch {
	case unsupportedKind.MatchString(cause):
		return fmt.Sprintf("; this program has llama.cpp %s, and a later release may know it", Version())
	case !isCompleteGGUF(path):
		return "; the file is truncated or damaged"
	}
	return ""
}
