package host

import (
	"context"
	"errors"
)

// A Snapshot holds the state of a chain's stages, random streams included. The zero value is
// ready for use. Taking another snapshot into it reuses its memory.
type Snapshot struct {
	layout *layout
	stages []savedStage
}

// A savedStage has one field in use, according to how its stage can be rewound.
type savedStage struct {
	state any
	chain Snapshot
	clone Stage
}

// Snapshot saves the chain's state in s. A stage that is not a [Snapshotter] is saved by Clone.
func (ch *Chain) Snapshot(ctx context.Context, s *Snapshot) error {
	if err := ch.ready(ctx); err != nil {
		return err
	}
	if s.layout != ch.layout {
		if err := s.Close(); err != nil {
			return err
		}
		s.layout = ch.layout
		s.stages = make([]savedStage, len(ch.links))
	}
	for i, l := range ch.links {
		if err := s.stages[i].save(ctx, l.stage); err != nil {
			return errors.Join(ch.stageError(i, err), s.Close())
		}
	}
	return nil
}

// Restore goes back to a snapshot of this chain or of a clone. The snapshot stays usable. No stage
// may have been added or removed since. A stage that is not a [Snapshotter] is closed, and replaced
// by a clone.
func (ch *Chain) Restore(ctx context.Context, s *Snapshot) error { return ch.restore(ctx, s, true) }

// restore leaves the stages that were saved by Clone as they are, unless fromClones is set.
func (ch *Chain) restore(ctx context.Context, s *Snapshot, fromClones bool) error {
	switch {
	case ch.closed:
		return errClosed
	case s.layout != ch.layout:
		return errors.New("the snapshot was not taken from this chain's stages")
	}
	ch.failure = nil
	for i := range ch.links {
		if err := s.stages[i].restore(ctx, &ch.links[i].stage, fromClones); err != nil {
			return ch.fail(i, err)
		}
	}
	return nil
}

// Close empties the snapshot, and closes any clones that it holds.
func (s *Snapshot) Close() error {
	var errs []error
	for _, saved := range s.stages {
		errs = append(errs, saved.chain.Close())
		if saved.clone != nil {
			errs = append(errs, saved.clone.Close())
		}
	}
	*s = Snapshot{}
	return errors.Join(errs...)
}

func (s *savedStage) save(ctx context.Context, stage Stage) (err error) {
	switch stage := stage.(type) {
	case *Chain:
		return stage.Snapshot(ctx, &s.chain)
	case Snapshotter:
		s.state, err = stage.SaveState(ctx, s.state)
		return err
	default:
		return replaceWithClone(ctx, &s.clone, stage)
	}
}

func (s *savedStage) restore(ctx context.Context, stage *Stage, fromClones bool) error {
	switch current := (*stage).(type) {
	case *Chain:
		return current.restore(ctx, &s.chain, fromClones)
	case Snapshotter:
		return current.RestoreState(ctx, s.state)
	}
	if !fromClones {
		return nil
	}
	return replaceWithClone(ctx, stage, s.clone)
}

// swapClones exchanges each clone in the snapshot with the chain's stage.
func (s *Snapshot) swapClones(ch *Chain) {
	for i := range s.stages {
		saved, stage := &s.stages[i], &ch.links[i].stage
		if inner, ok := (*stage).(*Chain); ok {
			saved.chain.swapClones(inner)
		} else if saved.clone != nil {
			saved.clone, *stage = *stage, saved.clone
		}
	}
}

func replaceWithClone(ctx context.Context, dst *Stage, src Stage) error {
	clone, err := src.Clone(ctx)
	if err != nil {
		return err
	}
	old := *dst
	*dst = clone
	if old != nil {
		return old.Close()
	}
	return nil
}
