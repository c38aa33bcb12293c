//go:build llama

package llama

/*
#include <stdlib.h>
#include <llama.h>
*/
import "C"

import (
	"errors"
	"unsafe"
)

// recurrentStateOnly leaves attention's cache out of a checkpoint, since that can be cut at any token.
const recurrentStateOnly = C.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY

// A sequence describes one of those in a context's memory. It counts the tokens in the batch too.
type sequence struct {
	length      int
	checkpoints checkpoints
}

func (s *sequence) clone() sequence {
	return sequence{length: s.length, checkpoints: s.checkpoints.clone()}
}

func (d *decoder) memory() C.llama_memory_t { return C.llama_get_memory(d.context) }

// truncate keeps at most length tokens of a sequence, and returns how many. That is fewer if the
// model has recurrent state, which can go back only to a checkpoint, or has lost a sliding window.
func (d *decoder) truncate(id, length int) int {
	s := &d.sequences[id]
	if length >= s.length || d.context == nil {
		return s.length
	}
	if d.model.hasRecurrentState {
		length = d.restoreCheckpoint(id, length) // which has its window too
	} else if !d.holdsWindowAt(id, length) {
		length = 0
	}
	if length == 0 {
		d.clear(id)
		return 0
	}
	removed := C.llama_memory_seq_rm(d.memory(), C.llama_seq_id(id), C.llama_pos(length), -1)
	if !removed {
		d.clear(id)
		return 0
	}
	s.length = length
	return length
}

func (d *decoder) hasSlidingWindow() bool { return C.llama_model_n_swa(d.model.model) > 0 }

// holdsWindowAt reports whether a sequence's cache has all that a token at a position attends to. However
// large the cache is, llama.cpp lets other sequences overwrite the tokens that have left a sliding window.
func (d *decoder) holdsWindowAt(id, position int) bool {
	window := int(C.llama_model_n_swa(d.model.model))
	if window == 0 {
		return true
	}
	firstHeld := int(C.llama_memory_seq_pos_min(d.memory(), C.llama_seq_id(id)))
	return firstHeld <= max(position-window+1, 0)
}

func (d *decoder) clear(id int) {
	C.llama_memory_seq_rm(d.memory(), C.llama_seq_id(id), -1, -1)
	d.sequences[id].length = 0
	d.sequences[id].checkpoints.dropAfter(0)
}

// copySequence fills an empty sequence from another of the same context. The two share their memory
// until they differ. Only whole sequences are copied, since recurrent state cannot be cut.
func (d *decoder) copySequence(from, to int) {
	C.llama_memory_seq_cp(d.memory(), C.llama_seq_id(from), C.llama_seq_id(to), -1, -1)
	d.sequences[to] = d.sequences[from].clone()
}

// A savedSequence is a sequence outside the cache. Its state is in C's memory, which is given back at once.
type savedSequence struct {
	length int
	state  *C.uint8_t
	size   C.size_t // 0 if llama.cpp failed
}

// takeOut saves a sequence, and empties it. The caller must pass the result to putBack.
func (d *decoder) takeOut(id int) savedSequence {
	size := C.llama_state_seq_get_size(d.context, C.llama_seq_id(id))
	saved := savedSequence{length: d.sequences[id].length, state: (*C.uint8_t)(C.malloc(size))}
	saved.size = C.llama_state_seq_get_data(d.context, saved.state, size, C.llama_seq_id(id))
	d.clear(id)
	return saved
}

// putBack restores a sequence without the tokens that have left a sliding window, and reports whether it could.
func (d *decoder) putBack(id int, saved savedSequence) bool {
	defer C.free(unsafe.Pointer(saved.state))
	if saved.size == 0 {
		return false
	}
	read := C.llama_state_seq_set_data(d.context, saved.state, saved.size, C.llama_seq_id(id))
	if read == 0 {
		return false
	}
	d.sequences[id].length = saved.length
	return true
}

// copyMemory fills an empty context from another that has the same parameters. It saves the context as a
// whole, since llama.cpp saves a single sequence without the tokens that have left a sliding window.
func (d *decoder) copyMemory(source *decoder) error {
	state := make([]byte, C.llama_state_get_size(source.context))
	data := (*C.uint8_t)(unsafe.SliceData(state))
	written := C.llama_state_get_data(source.context, data, C.size_t(len(state)))
	if written == 0 {
		return errors.New("llama.cpp cannot save the session's state")
	}
	read := C.llama_state_set_data(d.context, data, written)
	if read == 0 {
		return errors.New("llama.cpp cannot load the session's state")
	}
	for id := range d.sequences {
		d.sequences[id] = source.sequences[id].clone()
	}
	return nil
}

// saveCheckpointIfDue must be called while the batch holds no tokens of the sequence.
func (d *decoder) saveCheckpointIfDue(id int) {
	s := &d.sequences[id]
	if !d.model.hasRecurrentState || !s.checkpoints.isDue(s.length) {
		return
	}
	state := d.saveRecurrentState(id)
	if len(state) > 0 { // without the checkpoint, truncating only takes longer
		s.checkpoints.add(s.length, state)
	}
}

// tokensBeforeCheckpoint returns how many of a sequence's next count tokens can be decoded before a
// checkpoint must be saved.
func (d *decoder) tokensBeforeCheckpoint(id, count int) int {
	s := &d.sequences[id]
	return s.checkpoints.tokensBeforeNext(s.length, count)
}

// restoreCheckpoint goes back to the latest checkpoint within length, and returns its length, or 0.
func (d *decoder) restoreCheckpoint(id, length int) int {
	saved := d.sequences[id].checkpoints.rewind(length)
	if saved.length == 0 {
		return 0
	}
	data := (*C.uint8_t)(unsafe.SliceData(saved.state))
	size := C.size_t(len(saved.state))
	read := C.llama_state_seq_set_data_ext(d.context, data, size, C.llama_seq_id(id), recurrentStateOnly)
	if read == 0 {
		return 0
	}
	return saved.length
}

// saveRecurrentState returns no bytes if llama.cpp fails.
func (d *decoder) saveRecurrentState(id int) []byte {
	size := C.llama_state_seq_get_size_ext(d.context, C.llama_seq_id(id), recurrentStateOnly)
	state := make([]byte, size)
	data := (*C.uint8_t)(unsafe.SliceData(state))
	written := C.llama_state_seq_get_data_ext(d.context, data, size, C.llama_seq_id(id), recurrentStateOnly)
	return state[:written]
}
