package schedule

import (
	"context"
	"slices"
	"time"
)

// A Job is work on the model that cannot share a batch, such as an embedding. It runs in steps, between batches.
type Job struct {
	// Tokens is how many it decodes, and is at least 1.
	Tokens int
	// Step decodes those from start to end. It has the lane to itself from its first step to its last.
	Step func(lane, start, end int) error
}

const (
	// minStepTokens lets the cost model learn from every step.
	minStepTokens = 2
	// maxStepTokens bounds how long a job holds up its own owner's streams.
	maxStepTokens = 128
)

// Run returns once a job has ended. If ctx ends first, a step may still be under way.
func (q *Sequence) Run(ctx context.Context, job Job) error {
	return q.request(ctx, func() {
		q.job = &job
		q.jobProgress = 0
	})
}

// The methods below are called under the lock, except runStep.

func (s *Scheduler) hasLane(q *Sequence) bool { return slices.Contains(s.lanes, q) }

// assignLanes gives each free lane to the job that has waited longest, among the owners that have no lane.
func (s *Scheduler) assignLanes() {
	for lane := range s.lanes {
		if s.lanes[lane] == nil {
			s.lanes[lane] = s.nextForLane()
		}
	}
}

func (s *Scheduler) nextForLane() *Sequence {
	var next *Sequence
	for _, taken := range s.slots {
		q := taken.sequence
		if q == nil || q.job == nil {
			continue
		}
		hasSameOwner := func(other *Sequence) bool { return other != nil && other.account == q.account }
		if !slices.ContainsFunc(s.lanes, hasSameOwner) && (next == nil || q.lastServed.Before(next.lastServed)) {
			next = q
		}
	}
	return next
}

func (s *Scheduler) releaseLane(q *Sequence) {
	if lane := slices.Index(s.lanes, q); lane >= 0 {
		s.lanes[lane] = nil
	}
}

// A step is one call of a job.
type step struct {
	sequence         *Sequence
	job              *Job
	lane, start, end int
	isContended      bool
}

// planStep returns a step of the job whose owner has the most credit, or nil if no claim has a job.
func (s *Scheduler) planStep(claims []*claim) *step {
	var chosen *claim
	for _, c := range claims {
		if c.job != nil && (chosen == nil || c.account.credit > chosen.account.credit) {
			chosen = c
		}
	}
	if chosen == nil {
		return nil
	}
	q := chosen.job
	next := &step{
		sequence:    q,
		job:         q.job,
		lane:        slices.Index(s.lanes, q),
		start:       q.jobProgress,
		end:         min(q.jobProgress+maxStepTokens, q.job.Tokens),
		isContended: s.isContended(),
	}
	isTooLong := func() bool { return s.cost.base+s.cost.added(loadOf(next.start, next.end)) > chosen.budget }
	for next.isContended && next.end-next.start > minStepTokens && isTooLong() {
		next.end--
	}
	return next
}

func (s *Scheduler) runStep(next *step) {
	start := time.Now()
	err := next.job.Step(next.lane, next.start, next.end)
	took := time.Since(start)

	s.mu.Lock()
	defer s.mu.Unlock()
	q := next.sequence
	q.noteServed()
	q.account.owedToDecoding = took
	if next.isContended {
		q.account.credit -= took
		s.cost.learn(loadOf(next.start, next.end), took)
	}
	q.jobProgress = next.end
	if err != nil || next.end == next.job.Tokens {
		s.releaseLane(q)
		q.reply(err)
	}
}
