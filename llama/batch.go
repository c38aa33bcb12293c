//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"fmt"
	"slices"
)

// promptTail is how far before a prompt's end a recurrent model's state is saved. The next request
// usually parts from this one there: it repeats it, or has the answer's opening written differently.
const promptTail = 8

// A Batcher decodes several sequences at once. It is not safe for concurrent use.
type Batcher struct {
	decoder *decoder
	size    int
}

// NewBatcher makes room for a number of sequences, each as a session would have it. The options may
// not have a shortlist.
func (m *Model) NewBatcher(sequences int, options SessionOptions) (*Batcher, error) {
	if most := int(C.llama_max_parallel_sequences()); sequences < 1 || sequences > most || options.Shortlist != 0 {
		return nil, fmt.Errorf("a batcher has from 1 to %d sequences, and no shortlist", most)
	}
	if options.ContextSize == 0 {
		options.ContextSize = m.ContextSize()
	}
	options.ContextSize *= sequences
	d, err := m.newDecoder(options, func(params *C.struct_llama_context_params) {
		// With a cache for each, llama.cpp splits a batch wherever a sequence sits it out.
		params.n_seq_max, params.kv_unified = C.uint32_t(sequences), true
	})
	if err != nil {
		return nil, err
	}
	return &Batcher{d, int(C.llama_n_ubatch(d.context))}, nil
}

// Size is the most tokens that one Decode takes.
func (b *Batcher) Size() int { return b.size }

// Decode appends each part to its sequence, which may have only one. If it fails, those sequences
// are left empty.
func (b *Batcher) Decode(parts []Part) error {
	if err := b.check(parts); err != nil {
		return err
	}
	for _, part := range parts {
		b.requestPromptCheckpoint(part)
	}
	for rest := parts; len(rest) > 0; {
		var err error
		rest, err = b.decodeToCheckpoints(rest)
		if err != nil {
			for _, part := range parts {
				b.decoder.clear(part.Sequence)
			}
			return err
		}
	}
	return nil
}

func (b *Batcher) check(parts []Part) error {
	total := 0
	for i, part := range parts {
		isRepeated := slices.ContainsFunc(parts[:i], func(earlier Part) bool { return earlier.Sequence == part.Sequence })
		if part.Sequence < 0 || part.Sequence >= len(b.decoder.sequences) || isRepeated {
			return fmt.Errorf("sequence %d is out of range, or has two parts", part.Sequence)
		}
		if err := b.decoder.check(part.Tokens, len(part.Tokens)); err != nil {
			return err
		}
		total += len(part.Tokens)
	}
	if total == 0 || total > b.size {
		return fmt.Errorf("a batch takes from 1 to %d tokens, but got %d", b.size, total)
	}
	return nil
}

// requestPromptCheckpoint acts on the part in which a prompt's tail begins, unless that part only
// catches up after a rewind.
func (b *Batcher) requestPromptCheckpoint(part Part) {
	if !b.decoder.model.hasRecurrentState || part.Logits == nil && part.Remaining == 0 {
		return
	}
	s := &b.decoder.sequences[part.Sequence]
	end := s.length + len(part.Tokens)
	tail := end + part.Remaining - promptTail
	isCatchingUp := slices.ContainsFunc(s.checkpoints.requested, func(length int) bool { return length >= tail })
	if s.length <= tail && tail < end && !isCatchingUp {
		s.checkpoints.request(tail)
	}
}

// decodeToCheckpoints decodes each part as far as its next checkpoint, and returns what is left.
func (b *Batcher) decodeToCheckpoints(parts []Part) (rest []Part, err error) {
	rows := map[int][]float32{} // by index in the batch
	for _, part := range parts {
		count := b.decoder.checkpoint(part.Sequence, len(part.Tokens))
		outputs := 0
		if count < len(part.Tokens) {
			rest = append(rest, Part{Sequence: part.Sequence, Tokens: part.Tokens[count:], Logits: part.Logits})
		} else if part.Logits != nil {
			outputs = 1
		}
		index, err := b.decoder.add(part.Sequence, part.Tokens[:count], outputs)
		if err != nil {
			return nil, err
		}
		if outputs > 0 {
			rows[index] = part.Logits
		}
	}
	if err := b.decoder.process(); err != nil {
		return nil, err
	}
	for index, row := range rows {
		logits, err := b.decoder.logits(index)
		if err != nil {
			return nil, err
		}
		copy(row, logits)
	}
	return rest, nil
}

// Truncate keeps at most length tokens of a sequence, and returns how many. A recurrent or hybrid
// model keeps those up to its latest checkpoint, and the caller decodes the others again.
func (b *Batcher) Truncate(sequence, length int) int {
	return b.decoder.truncate(sequence, max(length, 0))
}

// Close frees the batcher.
func (b *Batcher) Close() error {
	b.decoder.close()
	return nil
}
