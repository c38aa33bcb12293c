//go:build llama

package llama

/*
#include <stdlib.h>
#include <llama.h>
*/
import "C"

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/vocab/llamavocab"
)

// A Model is a set of weights with its vocabulary, and is a [host.Vocab]. It is safe for
// concurrent use.
type Model struct {
	model         *C.struct_llama_model
	vocab         *C.struct_llama_vocab
	words         llamavocab.Vocab
	moreEnds      []host.Token
	markers       func() *markers
	contextSize   int
	openDecoders  atomic.Int64
	vocabOnly     bool
	adapters      []*C.struct_llama_adapter_lora // freed with the model
	adapterScales []C.float
	placement     placement
	threads       decodeThreads
	// hasRecurrentState is set if some layers keep one state for all the tokens so far, as Mamba's do.
	hasRecurrentState bool
}

// Load reads a GGUF file. For a model that is split over several, give the first.
func Load(ctx context.Context, path string, options Options) (*Model, error) {
	if err := checkGGUF(path); err != nil {
		return nil, err
	}
	if err := start(); err != nil {
		return nil, err
	}
	m := &Model{vocabOnly: options.VocabOnly, placement: newPlacement(options)}
	m.markers = sync.OnceValue(m.findMarkers)
	params := C.llama_model_default_params()
	params.vocab_only = C.bool(options.VocabOnly)
	params.devices, params.n_gpu_layers = m.placement.list, C.int32_t(m.placement.gpuLayers)
	stop := newStopFlag()
	defer stop.free()
	stopWatching := stop.watch(ctx)
	defer stopWatching()
	stop.attachToLoad(&params)

	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	if cause, ok := callWithLoggedCause(func() bool {
		m.model = C.llama_model_load_from_file(cPath, params)
		return m.model != nil
	}); !ok {
		m.placement.free()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, fmt.Errorf("%s: cannot load the model: %s%s", path, cause, adviseOnLoading(path, cause))
	}
	m.hasRecurrentState = bool(C.llama_model_is_recurrent(m.model)) || bool(C.llama_model_is_hybrid(m.model))
	m.threads.bypass = m.isWhollyOnGPU()
	m.vocab = C.llama_model_get_vocab(m.model)
	m.contextSize = int(C.llama_model_n_ctx_train(m.model))
	if m.contextSize == 0 { // as when only the vocabulary is loaded
		m.contextSize, _ = strconv.Atoi(m.metadata(m.metadata("general.architecture") + ".context_length"))
	}
	var err error
	m.words, err = llamavocab.At(unsafe.Pointer(m.vocab))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), m.Close())
	}
	if list := m.metadata(gguf.MoreEndsKey); list != "" {
		if err := json.Unmarshal([]byte(list), &m.moreEnds); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %s: %w", path, gguf.MoreEndsKey, err), m.Close())
		}
	}
	for _, adapter := range options.Adapters {
		if err := m.loadAdapter(adapter); err != nil {
			return nil, errors.Join(err, m.Close())
		}
	}
	return m, nil
}

// metadata returns one of the file's settings that is not a list, as text.
func (m *Model) metadata(key string) string {
	cKey, value := C.CString(key), make([]byte, 4096)
	defer C.free(unsafe.Pointer(cKey))
	n := C.llama_model_meta_val_str(m.model, cKey, (*C.char)(unsafe.Pointer(&value[0])), C.size_t(len(value)))
	return string(value[:max(0, min(int(n), len(value)-1))])
}

// ContextSize returns the number of tokens that the model was trained to hold.
func (m *Model) ContextSize() int { return m.contextSize }

// Close frees the model, unless a session is still open. Close the chains that use its
// vocabulary first.
func (m *Model) Close() error {
	if m.openDecoders.Load() > 0 {
		return errors.New("the model still has an open session")
	}
	m.threads.stop()
	if m.model != nil {
		C.llama_model_free(m.model)
		m.placement.free()
		m.model, m.vocab, m.words = nil, nil, llamavocab.Vocab{}
	}
	return nil
}
