//go:build llama

package reference

/*
#cgo pkg-config: llama
#include <stdlib.h>
#include <llama.h>

// fill is aligned, since its speed otherwise changes by a third with where the linker puts it.
__attribute__((aligned(64), noinline))
static void fill(llama_token_data_array *array, llama_token_data *records, const float *logits, int32_t count) {
	for (llama_token id = 0; id < count; id++) {
		records[id] = (llama_token_data){.id = id, .logit = logits[id]};
	}
	*array = (llama_token_data_array){.data = records, .size = count, .selected = -1};
}

static llama_token apply(struct llama_sampler *sampler, llama_token_data_array *array) {
	llama_sampler_apply(sampler, array);
	return array->selected < 0 ? -1 : array->data[array->selected].id;
}

// sample_row does what llama_sampler_sample does once it has the logits, but without its allocation.
static llama_token sample_row(struct llama_sampler *chain, llama_token_data_array *array,
		llama_token_data *records, const float *logits, int32_t count) {
	fill(array, records, logits, count);
	return apply(chain, array);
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

// New builds llama.cpp's counterpart of each stage. Only stages that read text need vocab.
func New(stages []Stage, vocab *Vocab, vocabSize int, seed uint32) (*Chain, error) {
	params := C.llama_sampler_chain_default_params()
	params.no_perf = true
	c := &Chain{
		chain:     C.llama_sampler_chain_init(params),
		array:     (*C.llama_token_data_array)(C.calloc(1, C.sizeof_llama_token_data_array)),
		records:   (*C.llama_token_data)(C.calloc(C.size_t(vocabSize), C.sizeof_llama_token_data)),
		vocabSize: vocabSize,
	}
	for _, stage := range stages {
		sampler := newSampler(stage, vocab, C.int32_t(vocabSize), C.uint32_t(seed))
		if sampler == nil {
			c.Close()
			return nil, fmt.Errorf("llama.cpp has no counterpart of %s", stage.Name)
		}
		C.llama_sampler_chain_add(c.chain, sampler)
	}
	return c, nil
}

// Sample returns the token that the chain selects, or -1.
func (c *Chain) Sample(logits []float32) host.Token {
	row := logits[:c.vocabSize] // panics here, not in C, if the row is too short
	return host.Token(C.sample_row(c.chain, c.array, c.records, (*C.float)(&row[0]), C.int32_t(len(row))))
}

// Step runs one stage on the given candidates, and returns the token that is then selected, or -1.
func (c *Chain) Step(index int, candidates []host.Record, sorted bool) host.Token {
	copy(unsafe.Slice((*host.Record)(unsafe.Pointer(c.records)), c.vocabSize), candidates)
	*c.array = C.llama_token_data_array{
		data:     c.records,
		size:     C.size_t(len(candidates)),
		selected: -1,
		sorted:   C.bool(sorted),
	}
	return host.Token(C.apply(C.llama_sampler_chain_get(c.chain, C.int32_t(index)), c.array))
}

// Sorted reports whether llama.cpp has flagged the candidates as sorted.
func (c *Chain) Sorted() bool { return bool(c.array.sorted) }

// Candidates returns what the last Sample or Step left. The next call of either overwrites the slice.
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
