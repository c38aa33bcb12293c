//go:build llama

package llama

/*
#include <stdlib.h>
#include <llama.h>
*/
import "C"

import (
	"errors"
	"fmt"
	"math"
	"unsafe"
)

func (m *Model) loadAdapter(adapter Adapter) error {
	if err := checkGGUF(adapter.Path); err != nil {
		return err
	}
	switch {
	case m.vocabOnly:
		return fmt.Errorf("%s: an adapter needs the model's weights", adapter.Path)
	case !(math.Abs(float64(adapter.Scale)) <= math.MaxFloat32): // infinite or NaN
		return fmt.Errorf("%s: the scale is %v", adapter.Path, adapter.Scale)
	}
	cPath := C.CString(adapter.Path)
	defer C.free(unsafe.Pointer(cPath))
	var loaded *C.struct_llama_adapter_lora
	cause, ok := callWithLoggedCause(func() bool {
		loaded = C.llama_adapter_lora_init(m.model, cPath)
		return loaded != nil
	})
	if !ok {
		return fmt.Errorf("%s: cannot load the adapter: %s", adapter.Path, cause)
	}
	// llama.cpp checks a model's length, but reads past the end of an adapter without an error.
	if !isCompleteGGUF(adapter.Path) {
		return fmt.Errorf("%s: cannot load the adapter: the file is truncated", adapter.Path)
	}
	m.adapters = append(m.adapters, loaded)
	m.adapterScales = append(m.adapterScales, C.float(adapter.Scale))
	return nil
}

func (m *Model) applyAdapters(context *C.struct_llama_context) error {
	if len(m.adapters) == 0 {
		return nil
	}
	status := C.llama_set_adapters_lora(context, &m.adapters[0], C.size_t(len(m.adapters)), &m.adapterScales[0])
	if status != 0 {
		return errors.New("cannot apply the adapters")
	}
	return nil
}
