package wasm

import (
	"errors"
	"fmt"
)

// rewindGrace is added to a sequence's length for the rewinds limit, so that a short one can rewind too.
const rewindGrace = 64

var errNotRewound = errors.New("it asked to take tokens back, and was ignored; generate with a host.Tape")

// rewinding is what the host counts for a plugin that takes tokens back.
type rewinding struct {
	generated int64 // the only field that a snapshot restores
	longest   int64 // the greatest that generated has been
	takenBack int64
	requested int // tokens to take back, until TakeBack reports them
}

func (s *stage) RewindDepth() int { return s.instance.module.description.Rewind }

func (s *stage) TakeBack() (count int) {
	count = s.requested
	s.requested = 0
	return count
}

func rewind(in *instance, s stack) error {
	if !in.mayRewind {
		return errors.New("it may be called only within sampler_accept, for a generated token")
	}
	count, depth := int(s.i32(0)), in.module.description.Rewind
	if count < 1 || count > depth {
		return fmt.Errorf("count is %d, but must be from 1 to the declared rewind of %d", count, depth)
	}
	r := &in.sequence.rewinding
	if count > r.requested {
		r.takenBack += int64(count - r.requested)
		r.requested = count
	}
	// Each token taken back costs the host a decode, so the limit is in proportion to the text's length.
	limits := &in.module.limits
	if (r.takenBack-1)/(r.longest+rewindGrace) >= limits.Rewinds {
		what := fmt.Sprintf("it has taken back %d tokens to generate %d, which is over", r.takenBack, r.longest)
		return limits.exceeded(what, "rewinds")
	}
	return nil
}
