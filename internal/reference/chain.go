//go:build llama

package reference

/*
#cgo pkg-config: llama
#include <stdlib.h>
#include <llama.h>

// What llama_sampler_sample does once it has the logits, less its allocation.
static llama_token sample_row(struct llama_sampler *chain, llama_token_data_array *array,
		llama_token_data *records, const float *logits, int32_t count) {
	for (llama_token id = 0; id < count; id++) {
		records[id] = (llama_token_data){.id = id, .logit = logits[id]};
	}
	*array = (llama_token_data_array){.data = records, .size = count, .selected = -1};
	llama_sampler_apply(chain, array);
	return array->selected < 0 ? -1 : array->data[array->selected].id;
}
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
)

// A Chain is a llama_sampler_chain, with the array that it works on.
type Chain struct {
	chain     *C.struct_llama_sampler
	array     *C.llama_token_data_array
	records   *C.llama_token_data
	vocabSize int
}

// New builds llama.cpp's counterpart of each stage.
func New(stages []Stage, vocabSize int, seed uint32) (*Chain, error) {
	params := C.llama_sampler_chain_default_params()
	params.no_perf = true
	c := &Chain{
		chain:     C.llama_sampler_chain_init(params),
		array:     (*C.llama_token_data_array)(C.calloc(1, C.sizeof_llama_token_data_array)),
		records:   (*C.llama_token_data)(C.calloc(C.size_t(vocabSize), C.sizeof_llama_token_data)),
		vocabSize: vocabSize,
	}
	for _, stage := range stages {
		sampler := newSampler(stage, C.int32_t(vocabSize), C.uint32_t(seed))
		if sampler == nil {
			c.Close()
			return nil, fmt.Errorf("llama.cpp has no counterpart of %s", stage.Name)
		}
		C.llama_sampler_chain_add(c.chain, sampler)
	}
	return c, nil
}

func newSampler(stage Stage, vocabSize C.int32_t, seed C.uint32_t) *C.struct_llama_sampler {
	whole := func(name string) C.int32_t {
		n, _ := stage.Params[name].(int)
		return C.int32_t(n)
	}
	number := func(name string) C.float {
		if x, ok := stage.Params[name].(float64); ok {
			return C.float(x)
		}
		return C.float(whole(name))
	}
	minKeep := C.size_t(whole("min_keep"))
	switch stage.Name {
	case "greedy":
		return C.llama_sampler_init_greedy()
	case "dist":
		return C.llama_sampler_init_dist(seed)
	case "top_k":
		return C.llama_sampler_init_top_k(whole("k"))
	case "top_p":
		return C.llama_sampler_init_top_p(number("p"), minKeep)
	case "min_p":
		return C.llama_sampler_init_min_p(number("p"), minKeep)
	case "temperature":
		return C.llama_sampler_init_temp(number("t"))
	case "xtc":
		return C.llama_sampler_init_xtc(number("probability"), number("threshold"), minKeep, seed)
	case "penalties":
		return C.llama_sampler_init_penalties(whole("last_n"), number("repeat"), number("frequency"), number("presence"))
	case "mirostat":
		if whole("version") == 1 {
			return C.llama_sampler_init_mirostat(vocabSize, seed, number("tau"), number("eta"), whole("m"))
		}
		return C.llama_sampler_init_mirostat_v2(seed, number("tau"), number("eta"))
	case "logit_bias":
		var biases []C.llama_logit_bias
		for token, delta := range stage.Params["bias"].(map[int]float64) {
			biases = append(biases, C.llama_logit_bias{token: C.llama_token(token), bias: C.float(delta)})
		}
		return C.llama_sampler_init_logit_bias(vocabSize, C.int32_t(len(biases)), unsafe.SliceData(biases))
	}
	return nil
}

// Sample returns the token that the chain selects, or -1.
func (c *Chain) Sample(logits []float32) host.Token {
	return host.Token(C.sample_row(c.chain, c.array, c.records, (*C.float)(&logits[:c.vocabSize][0]), C.int32_t(c.vocabSize)))
}

// Candidates returns what the last Sample left, until the next.
func (c *Chain) Candidates() []host.Record {
	return unsafe.Slice((*host.Record)(unsafe.Pointer(c.array.data)), c.array.size)
}

// Accept adds a token to the history.
func (c *Chain) Accept(token host.Token) { C.llama_sampler_accept(c.chain, C.llama_token(token)) }

// Reset goes back to the start of a sequence.
func (c *Chain) Reset() { C.llama_sampler_reset(c.chain) }

// Close frees the chain.
func (c *Chain) Close() {
	C.llama_sampler_free(c.chain)
	C.free(unsafe.Pointer(c.array))
	C.free(unsafe.Pointer(c.records))
}
