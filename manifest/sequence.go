package manifest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/wasmsample/wasmsample/host"
)

// A Sequence is a chain from a [Watcher]. It stays on the recipe that it began with, unless Update
// moves it. A Fork of it is a plain chain.
type Sequence struct {
	*host.Chain
	watcher *Watcher
	from    *Recipe  // whose stages it has
	tried   *Recipe  // the last that it was to move to
	names   []string // of its stages
	// occurrences are those of its stages' random streams.
	occurrences []int
}

// NewSequence is [Recipe.NewChain] on the current recipe.
func (w *Watcher) NewSequence(ctx context.Context, seed int64) (*Sequence, error) {
	r, err := w.hold()
	if err != nil {
		return nil, err
	}
	defer r.release() //nolint:errcheck // an old recipe's closing is no fault of this sequence
	chain, err := r.NewChain(ctx, seed)
	if err != nil {
		return nil, err
	}
	return &Sequence{chain, w, r, r, namesOf(chain), r.occurrences(nil)}, nil
}

func namesOf(chain *host.Chain) []string {
	names := make([]string, chain.Len())
	for i := range names {
		stage, _ := chain.Get(i) // it is within the length
		names[i] = stage.Name()
	}
	return names
}

// Update moves the sequence to the current recipe, if that has changed. Call it between Accept and
// the next Sample, with all that the sequence has been primed with and has accepted.
//
// A stage that has not changed keeps its state. Any other starts from the sequence's seed, and is
// given that history. If that fails the sequence is as it was, and does not try that recipe again.
// Earlier snapshots can no longer be restored. A sequence that has had stages added or removed cannot move.
func (s *Sequence) Update(ctx context.Context, prompt, generated []host.Token) (moved bool, err error) {
	if current := s.watcher.current.Load(); current == nil || current == s.tried {
		return false, nil
	}
	r, err := s.watcher.hold()
	if err != nil {
		return false, nil //nolint:nilerr // it has just been closed, so there is nothing to move to
	}
	defer r.release() //nolint:errcheck // an old recipe's closing is no fault of this sequence
	if !slices.Equal(s.names, namesOf(s.Chain)) {
		return false, errors.New("the sequence is closed, or its stages are no longer those of its recipe")
	}
	kept := match(s.from.stages, r.stages)
	fixed := map[int]int{}
	for i, old := range kept {
		if old >= 0 {
			fixed[i] = s.occurrences[old]
		}
	}
	occurrences := r.occurrences(fixed)
	stages, err := s.startChanged(ctx, r, kept, occurrences, prompt, generated)
	if ctx.Err() == nil {
		s.tried = r
	}
	if err != nil {
		return false, err
	}

	var errs []error
	for old := range s.from.stages {
		stage, _ := s.Remove(0) // there are that many
		if place := slices.Index(kept, old); place >= 0 {
			stages[place] = stage
		} else {
			errs = append(errs, stage.Close())
		}
	}
	for _, stage := range stages {
		errs = append(errs, s.Add(stage))
	}
	s.from, s.names, s.occurrences = r, namesOf(s.Chain), occurrences
	return true, errors.Join(errs...)
}

// match returns, for each next stage, the index of an old one that is the same, or -1.
func match(old, next []prepared) (kept []int) {
	unused := map[[sha256.Size]byte][]int{}
	for i, stage := range old {
		unused[stage.identity] = append(unused[stage.identity], i)
	}
	for _, stage := range next {
		if same := unused[stage.identity]; len(same) > 0 {
			kept, unused[stage.identity] = append(kept, same[0]), same[1:]
		} else {
			kept = append(kept, -1)
		}
	}
	return kept
}

// startChanged returns a recipe's stages, with a stand-in for each that is kept.
func (s *Sequence) startChanged(ctx context.Context, r *Recipe, kept, occurrences []int, prompt, generated []host.Token) ([]host.Stage, error) {
	changed := host.NewChain(r.env, s.Seed())
	defer changed.Close() // it is empty by then, unless something failed
	for i, prepared := range r.stages {
		stage := host.Func("kept", nil) // so that an error counts the stages as the manifest does
		if kept[i] < 0 {
			var err error
			stage, err = prepared.newStage(ctx, s.Seed(), occurrences[i])
			if err != nil {
				return nil, fmt.Errorf("stage %d: %w", i+1, err)
			}
		}
		_ = changed.Add(stage) // it refuses only nil, and itself
	}
	err := changed.Prime(ctx, prompt)
	for i := 0; i < len(generated) && err == nil; i++ {
		err = changed.Accept(ctx, generated[i])
		changed.TakeBack() // it is too late for that
	}
	if err == nil {
		err = changed.Skipped()
	}
	if err != nil {
		return nil, err
	}
	stages := make([]host.Stage, changed.Len())
	for i := range stages {
		stages[i], _ = changed.Remove(0)
	}
	return stages, nil
}
