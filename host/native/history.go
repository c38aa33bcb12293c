package native

import (
	"context"
	"iter"
	"slices"

	"github.com/wasmsample/wasmsample/host"
)

// A history is embedded by stages whose whole state is the most recent tokens.
type history struct {
	limit   int // -1: no limit
	tokens  []host.Token
	matches []int32 // scratch
}

func (h *history) recent() []host.Token {
	if h.limit < 0 {
		return h.tokens
	}
	return h.tokens[max(0, len(h.tokens)-h.limit):]
}

// repeats yields each token that followed an earlier occurrence of the history's last tokens, with
// the length of that occurrence, if it is at least shortest.
//
// Comparing afresh at each position is quadratic on a text that loops. So this is the Z algorithm,
// run backwards: a position inside a known match starts from the length that was found at the
// corresponding position near the end.
func (h *history) repeats(shortest int) iter.Seq2[host.Token, int] {
	return func(yield func(host.Token, int) bool) {
		tokens := h.recent()
		last := len(tokens) - 1
		h.matches = slices.Grow(h.matches[:0], len(tokens))[:len(tokens)]
		// Positions count back from the end. The known match that reaches furthest is [from, to).
		var from, to int
		for back := 1; back <= last; back++ {
			if shortest > 0 { // skip to the next occurrence of the last token
				back = last - lastIndex(tokens[:last-back+1], tokens[last])
				if back > last {
					return
				}
			}
			length := 0
			if back < to && tokens[last-back] == tokens[last] {
				length = min(int(h.matches[back-from]), to-back)
			}
			for back+length <= last && tokens[last-length] == tokens[last-back-length] {
				length++
			}
			h.matches[back] = int32(length)
			if back+length > to {
				from, to = back, back+length
			}
			if length >= shortest && !yield(tokens[last-back+1], length) {
				return
			}
		}
	}
}

func lastIndex(tokens []host.Token, token host.Token) int {
	// Most of DRY's time goes here. One token a step is slower, by an amount that varies with the loop's alignment.
	for len(tokens) >= 4 {
		last := tokens[len(tokens)-4:]
		if last[3] == token || last[2] == token || last[1] == token || last[0] == token {
			break
		}
		tokens = tokens[:len(tokens)-4]
	}
	for i := len(tokens) - 1; i >= 0; i-- {
		if tokens[i] == token {
			return i
		}
	}
	return -1
}

func (h *history) Accept(_ context.Context, token host.Token) error {
	if h.limit >= 0 && len(h.tokens)/2 > h.limit { // old tokens are dropped in batches
		h.tokens = append(h.tokens[:0], h.recent()...)
	}
	h.tokens = append(h.tokens, token)
	return nil
}

func (h *history) Reset(context.Context) error {
	h.tokens = h.tokens[:0]
	return nil
}

func (h *history) clone() history { return history{limit: h.limit, tokens: slices.Clone(h.recent())} }

func (h *history) SaveState(_ context.Context, reuse any) (any, error) {
	saved := reuseOrNew[[]host.Token](reuse)
	*saved = append((*saved)[:0], h.recent()...)
	return saved, nil
}

func (h *history) RestoreState(_ context.Context, state any) error {
	saved, err := savedAs[[]host.Token](state)
	if err != nil {
		return err
	}
	h.tokens = append(h.tokens[:0], *saved...)
	return nil
}

func (*history) Close() error { return nil }
