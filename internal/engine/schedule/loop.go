package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/wasmsample/wasmsample/llama"
)

// The loop waits a share of a batch's time for the sequences that are sampling, since one that
// comes a moment late would otherwise lose a whole batch.
const graceShare, leastGrace, mostGrace = 8, 200 * time.Microsecond, 10 * time.Millisecond

// A batch is one turn of the model.
type batch struct {
	parts   []llama.Part
	members []*Sequence
	slots   []*slot
	// other is a sequence with other work, which follows.
	other *Sequence
	job   func() error
}

func (s *Scheduler) loop() {
	defer close(s.stopped)
	timer := time.NewTimer(0)
	for {
		s.mu.Lock()
		if s.closed {
			s.mu.Unlock()
			return
		}
		s.seat()
		var b batch
		wait := s.patience()
		if wait <= 0 {
			b, wait = s.gather(), stall/4
		}
		idle := len(s.sequences) == 0
		s.mu.Unlock()
		if b.parts != nil || b.job != nil {
			s.run(b)
			continue
		}
		timer.Reset(wait)
		if idle {
			timer.Stop()
		}
		select {
		case <-s.wake:
		case <-timer.C:
		}
	}
}

// patience is how much longer to wait for the sequences that are about to ask.
func (s *Scheduler) patience() (wait time.Duration) {
	for _, held := range s.slots {
		if q := held.holder; q != nil && !q.asking && !q.slow {
			wait = max(wait, s.grace-time.Since(q.answered))
		}
	}
	return wait
}

// match makes a slot hold a prefix of its sequence's tokens, short of the last.
func (s *Scheduler) match(q *Sequence) {
	held, first := q.slot, q.fresh && len(q.tokens) == len(q.hint)
	if q.fresh && held.owner == q.account.ID && !q.noReuse {
		q.decoded = sharedPrefix(held.tokens, q.tokens[:len(q.tokens)-1])
	}
	if q.decoded < len(held.tokens) {
		q.decoded = s.model.Truncate(held.index, q.decoded)
	}
	held.owner, held.tokens, q.fresh = q.account.ID, held.tokens[:q.decoded], false
	if first {
		q.reused = q.decoded
	}
}

// gather takes the sequences with the least to decode first, and shares the rest of the batch evenly.
func (s *Scheduler) gather() (b batch) {
	for _, held := range s.slots {
		switch q := held.holder; {
		case q == nil || !q.asking:
		case q.job == nil:
			s.match(q)
			b.members = append(b.members, q)
		case b.other == nil || q.answered.Before(b.other.answered):
			b.other, b.job = q, q.job
		}
	}
	if time.Now().Before(s.jobsRest) && slices.ContainsFunc(s.slots, func(held *slot) bool { return held.holder != nil && len(held.holder.tokens) > 0 }) {
		b.other, b.job = nil, nil
	}
	if b.members == nil {
		return b
	}
	left := func(q *Sequence) int { return len(q.tokens) - q.decoded }
	slices.SortStableFunc(b.members, func(x, y *Sequence) int { return cmp.Compare(left(x), left(y)) })
	room := s.model.Size()
	b.members = b.members[:min(len(b.members), room)]
	for i, q := range b.members {
		count := min(left(q), room/(len(b.members)-i))
		q.slot.tokens = append(q.slot.tokens, q.tokens[q.decoded:][:count]...)
		part := llama.Part{Sequence: q.slot.index, Tokens: q.slot.tokens[q.decoded:], Remaining: left(q) - count}
		q.decoded, room = q.decoded+count, room-count
		if left(q) == 0 {
			part.Logits = q.logits
		}
		b.parts, b.slots = append(b.parts, part), append(b.slots, q.slot)
	}
	return b
}

func (s *Scheduler) run(b batch) {
	if b.parts != nil {
		start := time.Now()
		err := s.model.Decode(b.parts)
		s.mu.Lock()
		s.grace = min(max(time.Since(start)/graceShare, leastGrace), mostGrace)
		for i, q := range b.members {
			if q.stalled {
				q.account.rests = restAfter(start, q.account.rests)
			}
			if err != nil {
				b.slots[i].tokens = nil
			}
			if err != nil || b.parts[i].Logits != nil {
				q.reply(err)
			}
		}
		s.mu.Unlock()
	}
	if b.job != nil {
		start := time.Now()
		err := b.job()
		s.mu.Lock()
		s.jobsRest = restAfter(start, time.Time{})
		b.other.reply(err)
		s.mu.Unlock()
	}
}

// restAfter adds to a rest for the work that began at start.
func restAfter(start, until time.Time) time.Time {
	took := time.Since(start)
	return time.Now().Add(max(0, until.Sub(start)) + restFactor*took)
}

func (q *Sequence) reply(err error) {
	q.asking, q.stalled, q.job, q.answered = false, false, nil, time.Now()
	q.answer <- err
}
