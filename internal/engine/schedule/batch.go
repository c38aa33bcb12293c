package schedule

import (
	"cmp"
	"slices"

	"github.com/wasmsample/wasmsample/llama"
)

// A batch is one call of the model. It has a part for each of its sequences.
type batch struct {
	sequences []*Sequence
	parts     []llama.Part
}

// buildBatch takes the sequences with the least to decode first, and shares the rest of the batch evenly.
func (s *Scheduler) buildBatch() batch {
	var b batch
	for _, taken := range s.slots {
		if q := taken.sequence; q != nil && q.pending && q.job == nil {
			s.trimSlot(q)
			b.sequences = append(b.sequences, q)
		}
	}
	if b.sequences == nil {
		return b
	}
	slices.SortStableFunc(b.sequences, func(x, y *Sequence) int { return cmp.Compare(x.undecoded(), y.undecoded()) })
	room := s.model.Size()
	b.sequences = b.sequences[:min(len(b.sequences), room)]
	for i, q := range b.sequences {
		share := room / (len(b.sequences) - i)
		part := q.takePart(min(q.undecoded(), share))
		b.parts = append(b.parts, part)
		room -= len(part.Tokens)
	}
	return b
}

// trimSlot cuts a sequence's slot down to a prefix of the sequence's tokens. It keeps no token whose
// row is still wanted, and never the last, since only decoding gives logits.
func (s *Scheduler) trimSlot(q *Sequence) {
	cache := q.slot
	if q.slotIsNew {
		q.decoded = min(q.reusableLen(cache), len(q.tokens)-max(len(q.unfilledRows), 1))
	}
	if q.decoded < len(cache.tokens) {
		q.decoded = s.model.Truncate(cache.index, q.decoded)
	}
	cache.tokens = cache.tokens[:q.decoded]
	cache.owner = q.account.ID
	cache.family = q.family
	if q.slotIsNew && q.appendCount == 1 {
		q.reused = min(q.decoded, len(q.prompt))
	}
	q.slotIsNew = false
}

func (q *Sequence) undecoded() int { return len(q.tokens) - q.decoded }

// takePart returns the sequence's next count tokens, with the rows that they fill, and counts them as decoded.
func (q *Sequence) takePart(count int) llama.Part {
	start := q.decoded
	q.decoded += count
	q.slot.tokens = append(q.slot.tokens, q.tokens[start:q.decoded]...)

	rowCount := max(len(q.unfilledRows)-q.undecoded(), 0)
	rows := q.unfilledRows[:rowCount]
	q.unfilledRows = q.unfilledRows[rowCount:]
	return llama.Part{Sequence: q.slot.index, Tokens: q.slot.tokens[start:], Rows: rows, Remaining: q.undecoded()}
}
