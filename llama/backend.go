//go:build llama

package llama

/*
#cgo pkg-config: llama
#cgo linux LDFLAGS: -ldl
#define _GNU_SOURCE
#include <stdlib.h>
#include <llama.h>

#ifdef _WIN32
static const char *ggml_library_path(void) { return ""; }
#else
#include <dlfcn.h>

// The function is looked up by name, since a function's address can be that of a stub in this program.
static const char *ggml_library_path(void) {
	Dl_info info;
	return dladdr(dlsym(RTLD_DEFAULT, "ggml_backend_load_all"), &info) ? info.dli_fname : "";
}
#endif
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"unsafe"
)

// Available reports whether the program was built with llama.cpp.
const Available = true

// Version returns the version of the llama.cpp that the program has loaded.
func Version() string { return C.GoString(C.llama_version()) }

// initBackends prepares llama.cpp, once for the process.
var initBackends = sync.OnceValue(func() error {
	captureLog()
	if err := loadBackends(); err != nil {
		return err
	}
	C.llama_backend_init()
	return nil
})

// loadBackends finds the back ends if llama.cpp was built with them as modules; it then picks the best
// for this CPU. llama.cpp's own search is the last resort, since it runs any module in the working folder.
func loadBackends() error {
	var folders []string
	if library := C.GoString(C.ggml_library_path()); library != "" {
		folders = append(folders, filepath.Dir(library), filepath.Join(filepath.Dir(library), "..", "bin"))
	}
	if program, err := os.Executable(); err == nil {
		folders = append(folders, filepath.Dir(program))
	}
	for _, folder := range folders {
		cFolder := C.CString(folder)
		C.ggml_backend_load_all_from_path(cFolder)
		C.free(unsafe.Pointer(cFolder))
		if cpuDevice() != nil {
			return nil
		}
	}
	if modules, _ := filepath.Glob("*ggml-*.[sd][ol]*"); len(modules) > 0 { // .so, .dll
		return fmt.Errorf(
			"llama.cpp would run %q from the working folder as a back end; start in another folder", modules[0])
	}
	C.ggml_backend_load_all()
	if cpuDevice() == nil {
		return errors.New("llama.cpp has no back end for this CPU; its libggml-cpu libraries are missing")
	}
	return nil
}
