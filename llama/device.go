//go:build llama

package llama

/*
#include <stdlib.h>
#include <string.h>
#include <llama.h>

static bool has_feature(ggml_backend_dev_t device, const char *name) {
	ggml_backend_reg_t backend = ggml_backend_dev_backend_reg(device);
	ggml_backend_get_features_t list =
		(ggml_backend_get_features_t)ggml_backend_reg_get_proc_address(backend, "ggml_backend_get_features");
	if (!list) return false;
	for (struct ggml_backend_feature *feature = list(backend); feature && feature->name; feature++) {
		if (strcmp(feature->name, name) == 0) return true;
	}
	return false;
}
*/
import "C"

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"
)

// vectorInstructions are llama.cpp's names for the instruction sets that decide its speed, fastest first.
var vectorInstructions = []string{
	"AMX_INT8", "AVX512", "AVX2", "AVX", "SSSE3", "SSE3", "SME", "SVE", "NEON", "RISCV_V", "VSX", "VXE",
}

func cpuDevice() C.ggml_backend_dev_t {
	return C.ggml_backend_dev_by_type(C.GGML_BACKEND_DEVICE_TYPE_CPU)
}

// CPU describes the processor, with the vector instructions that llama.cpp uses on it.
func CPU() (string, error) {
	if err := initBackends(); err != nil {
		return "", err
	}
	return describeCPU(), nil
}

func describeCPU() string {
	instructions := "no vector instructions"
	if i := slices.IndexFunc(vectorInstructions, cpuUses); i >= 0 {
		instructions = vectorInstructions[i]
	}
	description := strings.TrimSpace(C.GoString(C.ggml_backend_dev_description(cpuDevice())))
	return fmt.Sprintf("CPU (%s, %s)", description, instructions)
}

func cpuUses(instructions string) bool {
	name := C.CString(instructions)
	defer C.free(unsafe.Pointer(name))
	return bool(C.has_feature(cpuDevice(), name))
}

// Devices describes the GPUs that a model is loaded onto.
func Devices() []string {
	if err := initBackends(); err != nil {
		return nil
	}
	return describeGPUs(usableGPUs())
}

func describeGPUs(gpus []C.ggml_backend_dev_t) (descriptions []string) {
	for _, gpu := range gpus {
		name := C.GoString(C.ggml_backend_dev_name(gpu))
		description := C.GoString(C.ggml_backend_dev_description(gpu))
		descriptions = append(descriptions, fmt.Sprintf("%s (%s)", name, description))
	}
	return descriptions
}

// usableGPUs returns the discrete GPUs, or else the integrated ones. A card that two back ends can
// drive is taken once. llama.cpp would choose the same, but has no public way to say what it chose.
func usableGPUs() []C.ggml_backend_dev_t {
	var discrete, integrated []C.ggml_backend_dev_t
	seen := map[string]bool{}
	for i := range C.ggml_backend_dev_count() {
		device := C.ggml_backend_dev_get(i)
		switch C.ggml_backend_dev_type(device) {
		case C.GGML_BACKEND_DEVICE_TYPE_GPU:
			var properties C.struct_ggml_backend_dev_props
			C.ggml_backend_dev_get_props(device, &properties)
			if id := C.GoString(properties.device_id); id == "" || !seen[id] {
				discrete = append(discrete, device)
				seen[id] = true
			}
		case C.GGML_BACKEND_DEVICE_TYPE_IGPU:
			if integrated == nil || haveSameBackend(device, integrated[0]) {
				integrated = append(integrated, device)
			}
		}
	}
	if discrete != nil {
		return discrete
	}
	return integrated
}

func haveSameBackend(a, b C.ggml_backend_dev_t) bool {
	return C.ggml_backend_dev_backend_reg(a) == C.ggml_backend_dev_backend_reg(b)
}

// A placement says where a model's layers are.
type placement struct {
	gpus      []C.ggml_backend_dev_t
	gpuLayers int // negative: all
	// deviceList is gpus in C's memory, ended by nil. The model keeps the pointer.
	deviceList *C.ggml_backend_dev_t
}

func newPlacement(options Options) placement {
	p := placement{gpuLayers: -1}
	if options.GPULayers != nil {
		p.gpuLayers = max(-1, min(*options.GPULayers, C.INT32_MAX))
	}
	if p.gpuLayers != 0 && !options.VocabOnly {
		p.gpus = usableGPUs()
	}
	p.deviceList = (*C.ggml_backend_dev_t)(C.calloc(C.size_t(len(p.gpus)+1), C.sizeof_ggml_backend_dev_t))
	copy(unsafe.Slice(p.deviceList, len(p.gpus)), p.gpus)
	return p
}

func (p *placement) free() {
	C.free(unsafe.Pointer(p.deviceList))
	p.deviceList = nil
}

// layerCount counts the output layer too, as llama.cpp does for GPULayers.
func (m *Model) layerCount() int {
	return int(C.llama_model_n_layer(m.model)+C.llama_model_n_layer_nextn(m.model)) + 1
}

func (m *Model) isWhollyOnGPU() bool {
	return len(m.placement.gpus) > 0 && (m.placement.gpuLayers < 0 || m.placement.gpuLayers >= m.layerCount())
}

// Device describes what decodes, such as "CUDA0 (NVIDIA L4)". It is empty once the model is closed.
func (m *Model) Device() string {
	gpus := strings.Join(describeGPUs(m.placement.gpus), ", ")
	switch {
	case m.model == nil:
		return ""
	case gpus == "":
		return describeCPU()
	case m.isWhollyOnGPU():
		return gpus
	}
	return fmt.Sprintf("%s for %d of %d layers, and %s", gpus, m.placement.gpuLayers, m.layerCount(), describeCPU())
}
