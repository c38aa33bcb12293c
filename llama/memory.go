//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"errors"
	"unsafe"
)

// These flags choose what llama.cpp saves of a sequence.
const (
	wholeState = C.LLAMA_STATE_SEQ_FLAGS_NONE
	// recurrentState leaves out attention's cache, which can be cut at any token.
	recurrentState = C.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
)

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
// model has recurrent state, which can go back only to a checkpoint.
func (d *decoder) truncate(id, length int) int {
	s := &d.sequences[id]
	if length >= s.length || d.context == nil {
		return s.length
	}
	if d.model.hasRecurrentState {
		length = d.restoreCheckpoint(id, length)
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

func (d *decoder) clear(id int) {
	C.llama_memory_seq_rm(d.memory(), C.llama_seq_id(id), -1, -1)
	d.sequences[id].length = 0
	d.sequences[id].checkpoints.dropAfter(0)
}

// copySequence replaces one sequence with another of the same context. The two share their memory
// until they differ. Only whole sequences are copied, since recurrent state cannot be cut.
func (d *decoder) copySequence(from, to int) {
	d.clear(to) // llama.cpp would add to what attention's cache holds
	C.llama_memory_seq_cp(d.memory(), C.llama_seq_id(from), C.llama_seq_id(to), -1, -1)
	d.sequences[to] = d.sequences[from].clone()
}

// importSequence copies the first sequence of another context, which has the same parameters.
func (d *decoder) importSequence(source *decoder) error {
	if source.sequences[0].length == 0 {
		return nil
	}
	state := source.saveState(0, wholeState)
	if len(state) == 0 {
		return errors.New("llama.cpp cannot save the sequence's state")
	}
	if !d.loadState(0, state, wholeState) {
		return errors.New("llama.cpp cannot load the sequence's state")
	}
	d.sequences[0] = source.sequences[0].clone()
	return nil
}

// saveCheckpointIfDue must be called while the batch holds no tokens of the sequence.
func (d *decoder) saveCheckpointIfDue(id int) {
	s := &d.sequences[id]
	if !d.model.hasRecurrentState || !s.checkpoints.isDue(s.length) {
		return
	}
	state := d.saveState(id, recurrentState)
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
	if !d.loadState(id, saved.state, recurrentState) {
		return 0
	}
	return saved.length
}

// saveState returns no bytes if llama.cpp fails.
func (d *decoder) saveState(id int, flags C.llama_state_seq_flags) []byte {
	state := make([]byte, C.llama_state_seq_get_size_ext(d.context, C.llama_seq_id(id), flags))
	data := (*C.uint8_t)(unsafe.SliceData(state))
	written := C.llama_state_seq_get_data_ext(d.context, data, C.size_t(len(state)), C.llama_seq_id(id), flags)
	return state[:written]
}

func (d *decoder) loadState(id int, state []byte, flags C.llama_state_seq_flags) (ok bool) {
	data := (*C.uint8_t)(unsafe.SliceData(state))
	read := C.llama_state_seq_set_data_ext(d.context, data, C.size_t(len(state)), C.llama_seq_id(id), flags)
	return read > 0
}
