//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
)

// spareLogits are fetched beyond a shortlist's length. The back end breaks a tie at its cut in no
// fixed way, and the spare logits show whether such a tie reaches into the shortlist.
const spareLogits = 32

var banned = float32(math.Inf(-1))

// A shortlist has the back end find the best logits, and writes them into a row that is otherwise -inf.
type shortlist struct {
	sampler *C.struct_llama_sampler
	length  int
	row     []float32
	present []host.Token // the tokens whose logits are in the row
}

// attachShortlist gives a decoder's first sequence a sampler. It returns nil if length is 0, or so
// large that no logit would be left out.
func attachShortlist(d *decoder, length int) (*shortlist, error) {
	vocabSize := d.model.Size()
	if length == 0 || length >= vocabSize-spareLogits {
		return nil, nil
	}
	sampler := C.llama_sampler_chain_init(C.llama_sampler_chain_default_params())
	C.llama_sampler_chain_add(sampler, C.llama_sampler_init_top_k(C.int32_t(length+spareLogits)))
	attached := C.llama_set_sampler(d.context, 0, sampler)
	if !attached {
		C.llama_sampler_free(sampler)
		return nil, errors.New("this back end cannot sample")
	}
	return &shortlist{sampler: sampler, length: length, row: slices.Repeat([]float32{banned}, vocabSize)}, nil
}

// detach takes the sampler from the decoder, and frees it.
func (s *shortlist) detach(d *decoder) {
	C.llama_set_sampler(d.context, 0, nil)
	s.free()
}

// free must not be called while a context has the sampler.
func (s *shortlist) free() { C.llama_sampler_free(s.sampler) }

// read returns the row that follows one token of the last batch.
func (s *shortlist) read(d *decoder, index int) ([]float32, error) {
	count := C.llama_get_sampled_logits_count_ith(d.context, C.int32_t(index))
	logits := C.llama_get_sampled_logits_ith(d.context, C.int32_t(index))
	ids := C.llama_get_sampled_candidates_ith(d.context, C.int32_t(index))
	if count == 0 || logits == nil || ids == nil {
		return nil, errors.New("the back end's sampler gave no logits")
	}
	return s.fillRow(unsafe.Slice((*host.Token)(ids), count), unsafe.Slice((*float32)(logits), count))
}

func (s *shortlist) fillRow(ids []host.Token, logits []float32) ([]float32, error) {
	for _, id := range s.present {
		s.row[id] = banned
	}
	s.present = s.present[:0]
	lowest := slices.Min(logits)
	aboveLowest := 0
	for i, id := range ids {
		if id < 0 || int(id) >= len(s.row) {
			return nil, fmt.Errorf("the back end's sampler gave token %d, which is outside the vocabulary", id)
		}
		s.row[id] = logits[i]
		s.present = append(s.present, id)
		if !(logits[i] <= lowest) { // a NaN is no tie
			aboveLowest++
		}
	}
	if aboveLowest < s.length && lowest != banned && len(ids) < len(s.row) {
		return nil, fmt.Errorf(
			"over %d logits tie at the back end's cut, so the pick could differ; sample on the host instead",
			spareLogits)
	}
	return s.row, nil
}
