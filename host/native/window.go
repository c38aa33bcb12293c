package native

import (
	"slices"

	"github.com/wasmsample/wasmsample/host"
)

// A window counts the most recent tokens. Sorted slices serve better than a map here: they are
// walked on every token and copied for each snapshot, and they do not allocate as tokens churn.
type window struct {
	limit    int          // -1: no limit
	recent   []host.Token // a ring, once it holds limit tokens
	oldest   int          // the index in recent, once it is a ring
	distinct []host.Token // sorted
	counts   []int32      // of each distinct token
}

func newWindow(limit int) window {
	const usual = 256
	return window{
		limit:    limit,
		recent:   make([]host.Token, 0, max(0, min(limit, usual))),
		distinct: make([]host.Token, 0, usual),
		counts:   make([]int32, 0, usual),
	}
}

func (w *window) push(token host.Token) {
	switch {
	case w.limit == 0:
		return
	case len(w.recent) == w.limit:
		w.count(w.recent[w.oldest], -1)
		w.recent[w.oldest] = token
		w.oldest = (w.oldest + 1) % w.limit
	case w.limit > 0:
		w.recent = append(w.recent, token)
	}
	w.count(token, 1)
}

func (w *window) count(token host.Token, delta int32) {
	i, found := slices.BinarySearch(w.distinct, token)
	if !found {
		w.distinct = slices.Insert(w.distinct, i, token)
		w.counts = slices.Insert(w.counts, i, 0)
	}
	w.counts[i] += delta
	if w.counts[i] == 0 {
		w.distinct = slices.Delete(w.distinct, i, i+1)
		w.counts = slices.Delete(w.counts, i, i+1)
	}
}

func (w *window) copyFrom(other *window) {
	w.limit = other.limit
	w.oldest = other.oldest
	w.recent = append(w.recent[:0], other.recent...)
	w.distinct = append(w.distinct[:0], other.distinct...)
	w.counts = append(w.counts[:0], other.counts...)
}
