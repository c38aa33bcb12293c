//go:build llama

package llama

/*
#include <stdlib.h>
#include <gguf.h>
#include <llama.h>
*/
import "C"

import (
	"fmt"
	"math"
	"os"
	"unsafe"
)

func (m *Model) loadAdapter(adapter Adapter) error {
	if err := checkGGUF(adapter.Path); err != nil {
		return err
	}
	switch {
	case m.vocabOnly:
		return fmt.Errorf("%s: an adapter needs the model's weights", adapter.Path)
	case !(math.Abs(float64(adapter.Scale)) <= math.MaxFloat32):
		return fmt.Errorf("%s: the scale is %v", adapter.Path, adapter.Scale)
	}
	cPath := C.CString(adapter.Path)
	defer C.free(unsafe.Pointer(cPath))
	var loaded *C.struct_llama_adapter_lora
	if cause, ok := explain(func() bool {
		loaded = C.llama_adapter_lora_init(m.model, cPath)
		return loaded != nil
	}); !ok {
		return fmt.Errorf("%s: cannot load the adapter: %s", adapter.Path, cause)
	}
	// llama.cpp checks a model's length, but reads past the end of an adapter without a word.
	if info, err := os.Stat(adapter.Path); err != nil || uint64(info.Size()) < declaredSize(cPath) {
		return fmt.Errorf("%s: cannot load the adapter: the file is truncated", adapter.Path)
	}
	m.adapters, m.scales = append(m.adapters, loaded), append(m.scales, C.float(adapter.Scale))
	return nil
}

// declaredSize returns the offset at which a GGUF file's last tensor ends.
func declaredSize(path *C.char) uint64 {
	file := C.gguf_init_from_file(path, C.struct_gguf_init_params{no_alloc: true})
	if file == nil {
		return math.MaxUint64
	}
	defer C.gguf_free(file)
	var end C.size_t
	for i := range C.gguf_get_n_tensors(file) {
		end = max(end, C.gguf_get_data_offset(file)+C.gguf_get_tensor_offset(file, i)+C.gguf_get_tensor_size(file, i))
	}
	return uint64(end)
}
