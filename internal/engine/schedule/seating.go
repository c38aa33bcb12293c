package schedule

import (
	"time"

	"github.com/wasmsample/wasmsample/host"
)

// stall is how long a sequence may leave its slot idle while another waits for one.
const stall = time.Second

// Work that no batch can share, an embedding or a stalled sequence's tokens over again, is followed
// by a rest this many times as long while others want the model. They so keep four fifths of it.
const restFactor = 4

// seat hands out slots: next to the owner with the fewest, and of those to the one served longest ago.
func (s *Scheduler) seat() {
	for {
		var next *Sequence
		for _, q := range s.sequences {
			a := q.account
			wants := q.slot == nil && (q.admitted && q.asking || !q.admitted && a.admitted < a.Running)
			resting := q.stalled && len(s.owners) > 1 && time.Now().Before(a.rests)
			wants = wants && !resting
			if wants && (next == nil || a.seated < next.account.seated || a.seated == next.account.seated && a.served < next.account.served) {
				next = q
			}
		}
		if next == nil {
			return
		}
		free := s.freeSlot(next)
		if free == nil {
			free = s.preempt(next)
			if free == nil {
				return
			}
		}
		s.clock++
		free.holder, free.used, next.slot, next.fresh, next.answered = next, s.clock, free, true, time.Now()
		next.account.seated, next.account.served = next.account.seated+1, s.clock
		if !next.admitted {
			next.admitted, next.account.waiting, next.account.admitted = true, next.account.waiting-1, next.account.admitted+1
			close(next.admission)
		}
	}
}

func sharedPrefix(a, b []host.Token) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// freeSlot prefers one that holds a good part of the prompt, and else the one left longest ago.
func (s *Scheduler) freeSlot(q *Sequence) (best *slot) {
	most := 0
	for _, free := range s.slots {
		shared := 0
		if free.holder != nil {
			continue
		} else if n := sharedPrefix(free.tokens, q.hint); free.owner == q.account.ID && n > len(q.hint)/10 {
			shared = n
		}
		if best == nil || shared > most || shared == most && free.used < best.used {
			best, most = free, shared
		}
	}
	return best
}

// preempt takes a slot from a sequence that has stalled, or whose owner has two more than q's. That
// sequence keeps its tokens, and has them decoded again when it next gets a slot.
func (s *Scheduler) preempt(q *Sequence) *slot {
	var loser *Sequence
	for _, held := range s.slots {
		switch h := held.holder; {
		case h.account != q.account && !h.asking && time.Since(h.answered) > stall:
			h.unseat()
			h.stalled = true
			return held
		case h.account.seated < q.account.seated+2:
		case loser == nil || h.account.seated > loser.account.seated || h.account == loser.account && h.decoded < loser.decoded:
			loser = h
		}
	}
	if loser == nil {
		return nil
	}
	defer loser.unseat()
	return loser.slot
}
