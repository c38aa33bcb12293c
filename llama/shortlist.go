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

// spareLogits are brought with a shortlist. The back end breaks a tie at its cut in no fixed way,
// and these show that the tie does not reach the shortlist.
const spareLogits = 32

var banned = float32(math.Inf(-1))

// A shortlist has the back end find the best logits, and spreads them over a row of bans.
type shortlist struct {
	sampler *C.struct_llama_sampler
	length  int
	row     []float32
	present []host.Token
}

// newShortlist returns nil if there would be nothing to leave behind.
func newShortlist(length, vocabSize int) *shortlist {
	if length == 0 || length >= vocabSize-spareLogits {
		return nil
	}
	s := &shortlist{
		sampler: C.llama_sampler_chain_init(C.llama_sampler_chain_default_params()),
		length:  length, row: slices.Repeat([]float32{banned}, vocabSize),
	}
	C.llama_sampler_chain_add(s.sampler, C.llama_sampler_init_top_k(C.int32_t(length+spareLogits)))
	return s
}

func (s *shortlist) attach(context *C.struct_llama_context) error {
	if s != nil && !C.llama_set_sampler(context, 0, s.sampler) {
		return errors.New("this back end cannot sample")
	}
	return nil
}

func (s *shortlist) read(context *C.struct_llama_context) ([]float32, error) {
	count := C.llama_get_sampled_logits_count_ith(context, -1)
	logits, ids := C.llama_get_sampled_logits_ith(context, -1), C.llama_get_sampled_candidates_ith(context, -1)
	if count == 0 || logits == nil || ids == nil {
		return nil, errors.New("the back end's sampler gave no logits")
	}
	return s.spread(unsafe.Slice((*host.Token)(ids), count), unsafe.Slice((*float32)(logits), count))
}

func (s *shortlist) spread(ids []host.Token, logits []float32) ([]float32, error) {
	for _, id := range s.present {
		s.row[id] = banned
	}
	s.present = s.present[:0]
	least, above := slices.Min(logits), 0
	for i, id := range ids {
		if id < 0 || int(id) >= len(s.row) {
			return nil, fmt.Errorf("the back end's sampler gave token %d, which is outside the vocabulary", id)
		}
		s.row[id], s.present = logits[i], append(s.present, id)
		if !(logits[i] <= least) {
			above++
		}
	}
	if above < s.length && least != banned && len(ids) < len(s.row) {
		return nil, fmt.Errorf("over %d logits tie at the back end's cut, so the pick could differ; sample on the host instead", spareLogits)
	}
	return s.row, nil
}

// free must follow that of the context.
func (s *shortlist) free() {
	if s != nil {
		C.llama_sampler_free(s.sampler)
	}
}
