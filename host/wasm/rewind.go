package wasm

import (
	"errors"
	"fmt"
)

// rewindGrace is how many tokens' worth of the rewinds limit a sequence starts with.
const rewindGrace = 64

var errNotRewound = errors.New("it asked to take tokens back, and was ignored; generate with a host.Tape")

// rewinding is what the host counts for a plugin that takes tokens back.
type rewinding struct {
	generated int64 // the only field that a snapshot restores
	longest   int64
	takenBack int64
	asked     int // and not yet passed on
}

func (s *stage) RewindDepth() int { return s.instance.module.about.Rewind }

func (s *stage) TakeBack() (count int) {
	count, s.asked = s.asked, 0
	return count
}

func rewind(in *instance, s stack) error {
	switch count, depth := int(s.i32(0)), in.module.about.Rewind; {
	case !in.mayRewind:
		return errors.New("it may be called only within sampler_accept, for a generated token")
	case count < 1 || count > depth:
		return fmt.Errorf("count is %d, but must be from 1 to the declared rewind of %d", count, depth)
	case count > in.sequence.asked:
		in.sequence.takenBack += int64(count - in.sequence.asked)
		in.sequence.asked = count
	}
	// Each costs the host a decode, so they are bounded by how far the text has got.
	if q, limits := in.sequence, &in.module.limits; (q.takenBack-1)/(q.longest+rewindGrace) >= limits.Rewinds {
		return limits.over(fmt.Sprintf("it has taken back %d tokens to get %d far, which is over", q.takenBack, q.longest), "rewinds")
	}
	return nil
}
