package schedule

import (
	"slices"
	"time"
)

// The loop waits an eighth of a batch's time, within these limits, for the sequences that are
// sampling. One that came a moment late would otherwise miss a whole batch.
const (
	batchWindowDivisor = 8
	minBatchWindow     = 200 * time.Microsecond
	maxBatchWindow     = 10 * time.Millisecond
)

// pollInterval is how often the loop looks for idle timeouts and cooldowns that have ended.
const pollInterval = idleTimeout / 4

// Some work cannot be shared in a batch: a job, and decoding an evicted sequence's tokens again. While
// others want the model, such work is followed by a cooldown this many times as long, which leaves
// them four fifths of the model's time.
const cooldownFactor = 4

// A turn is what the loop does next: a batch and then a job, either of which may be absent. If both
// are, the loop sleeps.
type turn struct {
	batch    batch
	job      func() error
	jobOwner *Sequence
	// sleep is the longest that the loop then sleeps. At 0 it sleeps until it is woken.
	sleep time.Duration
}

func (s *Scheduler) loop() {
	defer close(s.stopped)
	timer := time.NewTimer(0)
	for {
		next, isOpen := s.planTurn()
		if !isOpen {
			return
		}
		if next.batch.parts != nil {
			s.runBatch(next.batch)
		}
		if next.job != nil {
			s.runJob(next.jobOwner, next.job)
		}
		if next.batch.parts == nil && next.job == nil {
			s.sleep(timer, next.sleep)
		}
	}
}

func (s *Scheduler) sleep(timer *time.Timer, limit time.Duration) {
	if limit > 0 {
		timer.Reset(limit)
	} else {
		timer.Stop()
	}
	select {
	case <-s.wake:
	case <-timer.C:
	}
}

func (s *Scheduler) planTurn() (next turn, isOpen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return turn{}, false
	}
	if len(s.sequences) == 0 {
		return turn{}, true
	}
	now := time.Now()
	s.assignSlots(now)
	if wait := s.longestWindowLeft(now); wait > 0 {
		return turn{sleep: wait}, true
	}
	next = turn{batch: s.buildBatch(), sleep: pollInterval}
	if q := s.nextJobOwner(now); q != nil {
		next.job = q.job
		next.jobOwner = q
	}
	return next, true
}

// longestWindowLeft returns how much longer the next batch waits for sequences that are sampling.
func (s *Scheduler) longestWindowLeft(now time.Time) time.Duration {
	var longest time.Duration
	for _, taken := range s.slots {
		if taken.sequence != nil {
			longest = max(longest, s.windowLeft(taken.sequence, now))
		}
	}
	return longest
}

func (s *Scheduler) windowLeft(q *Sequence, now time.Time) time.Duration {
	if q.pending || q.missedWindow {
		return 0
	}
	return s.batchWindow - now.Sub(q.idleSince)
}

// nextJobOwner returns the sequence whose job runs next, or nil. It is the one that was served longest ago.
func (s *Scheduler) nextJobOwner(now time.Time) *Sequence {
	isDecoding := func(taken *slot) bool { return taken.sequence != nil && len(taken.sequence.tokens) > 0 }
	if now.Before(s.jobCooldownEnd) && slices.ContainsFunc(s.slots, isDecoding) {
		return nil
	}
	var next *Sequence
	for _, taken := range s.slots {
		q := taken.sequence
		if q == nil || q.job == nil {
			continue
		}
		if next == nil || q.idleSince.Before(next.idleSince) {
			next = q
		}
	}
	return next
}

func (s *Scheduler) runBatch(b batch) {
	start := time.Now()
	err := s.model.Decode(b.parts)
	took := time.Since(start)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.batchWindow = min(max(took/batchWindowDivisor, minBatchWindow), maxBatchWindow)
	for i, q := range b.sequences {
		part := b.parts[i]
		if q.evicted {
			earlierCooldown := max(0, q.account.cooldownEnd.Sub(start))
			q.account.cooldownEnd = time.Now().Add(earlierCooldown + cooldownFactor*took)
		}
		if err != nil {
			// The model keeps the sequence if it refused the batch, and the next owner must not inherit that.
			s.model.Truncate(part.Sequence, 0)
			s.slots[part.Sequence].tokens = nil
			q.failure = err
		}
		if err != nil || part.Remaining == 0 {
			q.reply(err)
		}
	}
}

func (s *Scheduler) runJob(q *Sequence, job func() error) {
	start := time.Now()
	err := job()
	took := time.Since(start)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobCooldownEnd = time.Now().Add(cooldownFactor * took)
	q.reply(err)
}

// reply ends a sequence's pending request.
func (q *Sequence) reply(err error) {
	q.pending = false
	q.job = nil
	q.evicted = false
	q.idleSince = time.Now()
	q.replies <- err
}
