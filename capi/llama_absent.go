//go:build !llama

package main

// #include "bridge.h"
import "C"

import (
	"errors"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
)

var errNoLlama = errors.New("this libwasmsample was built without llama.cpp; `make lib` builds one that has it")

func llamaVocab(unsafe.Pointer) (host.Vocab, error) { return nil, errNoLlama }

//export wasmsample_llama_sampler
func wasmsample_llama_sampler(chain C.wasmsample_chain) *C.struct_llama_sampler {
	onChain(chain, func(*sequence) error { return errNoLlama })
	return nil
}

//export wasmsample_llama_sampler_chain
func wasmsample_llama_sampler_chain(*C.struct_llama_sampler) C.wasmsample_chain {
	report(func() error { return errNoLlama })
	return 0
}

//export wasmsample_llama_sampler_check
func wasmsample_llama_sampler_check(*C.struct_llama_sampler) C.int {
	return report(func() error { return errNoLlama })
}
