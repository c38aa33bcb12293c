package native

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/wasmsample/wasmsample/host"
)

func init() {
	register[infillConfig](Description{
		Name: "infill",
		Summary: "For fill-in-the-middle, after top_k and top_p: ends the text if that is at all likely. " +
			"Otherwise it pools tokens that share a prefix and keeps the strong ones, or ends the text if" +
			" there is none.",
		Traits: host.Traits{Cuts: true, NeedsText: true},
		Order:  195,
	})
}

type infillConfig struct {
	ends      []bool // by token: whether it ends generation
	endOfTurn host.Token
	// With the vocabulary in alphabetical order, rank is each token's place, and extensions
	// are the places of the tokens that start with its text.
	rank       []int32
	extensions []span
}

type span struct{ from, to int32 }

func (c *infillConfig) prepare(env host.Env) error {
	if env.Vocab == nil {
		return fmt.Errorf("it %w", host.ErrNoVocab)
	}
	size := env.Vocab.Size()
	pieces, order := make([]string, size), make([]host.Token, size)
	c.ends, c.rank, c.extensions = make([]bool, size), make([]int32, size), make([]span, size)
	for token := range host.Token(size) {
		flags := env.Vocab.Flags(token)
		order[token], c.ends[token] = token, flags&host.EndsGeneration != 0
		if flags&host.Control == 0 {
			pieces[token] = env.Vocab.Piece(token)
		}
	}
	c.endOfTurn = host.Token(slices.Index(c.ends, true))
	if ender, ok := env.Vocab.(host.TurnEnder); ok {
		c.endOfTurn = ender.EndOfTurn()
	}
	slices.SortFunc(order, func(a, b host.Token) int { return strings.Compare(pieces[a], pieces[b]) })
	from := 0
	for place, token := range order {
		if pieces[token] != pieces[order[from]] {
			from = place
		}
		c.rank[token] = int32(place)
		if pieces[token] != "" {
			count := sort.Search(size-from, func(i int) bool { return !strings.HasPrefix(pieces[order[from+i]], pieces[token]) })
			c.extensions[token] = span{int32(from), int32(from + count)}
		}
	}
	return nil
}

func (c *infillConfig) newStage(int64) host.Stage { return &infill{infillConfig: c} }

// infill picks what llama.cpp's sampler of that name does, without comparing every pair of tokens.
type infill struct {
	*infillConfig
	memoryless
	records []host.Record
	byRank  []int64 // a candidate's rank in the high half, and its index in the low
	related []int32
}

func (*infill) Name() string { return "infill" }

func (s *infill) Apply(_ context.Context, c *host.Candidates) error {
	if err := c.Err(); err != nil {
		return err
	}
	if c.VocabSize() != len(s.ends) {
		return fmt.Errorf("the row has %d logits, but the vocabulary has %d tokens", c.VocabSize(), len(s.ends))
	}
	c.Sort()
	c.Softmax()
	s.records = append(s.records[:0], c.Records()...)
	var text, end float32
	for _, r := range s.records {
		if s.ends[r.ID] {
			end += r.P
		} else {
			text += r.P
		}
	}
	if 3*end*float32(c.Len()) > text {
		s.keepEndsAnd(2) // no probability reaches this
	} else {
		s.pool()
		texts, total := s.keepEndsAnd(0.2)
		if texts == 0 {
			if !c.Force(s.endOfTurn) {
				c.KeepTop(1)
			}
			return c.Err()
		}
		for i := range s.records {
			s.records[i].P /= total
		}
		s.keepEndsAnd(1 / float32(texts+1))
	}
	_, err := c.Replace(s.records, 0, false)
	return err
}

// keepEndsAnd keeps the tokens that end generation, and the others whose probability reaches least.
// It counts those others, and sums the probabilities of all that it keeps.
func (s *infill) keepEndsAnd(least float32) (texts int, total float32) {
	s.records = slices.DeleteFunc(s.records, func(r host.Record) bool { return !s.ends[r.ID] && r.P < least })
	for _, r := range s.records {
		total += r.P
		if !s.ends[r.ID] {
			texts++
		}
	}
	return texts, total
}

// pool goes down the candidates, and merges each with those that extend its text. The likelier of
// a pair takes the other's probability.
func (s *infill) pool() {
	s.byRank = s.byRank[:0]
	for i, r := range s.records {
		s.byRank = append(s.byRank, int64(s.rank[r.ID])<<32|int64(i))
	}
	slices.Sort(s.byRank)
	for i := range s.records {
		short := &s.records[i]
		if short.Logit == banned {
			continue
		}
		extensions := s.extensions[short.ID]
		first, _ := slices.BinarySearch(s.byRank, int64(extensions.from)<<32)
		s.related = s.related[:0]
		for ; first < len(s.byRank) && s.byRank[first]>>32 < int64(extensions.to); first++ {
			s.related = append(s.related, int32(s.byRank[first]))
		}
		slices.Sort(s.related)
		for _, j := range s.related {
			winner, loser := short, &s.records[j]
			if winner == loser || winner.Logit == banned || loser.Logit == banned {
				continue
			}
			if loser.P > winner.P {
				winner, loser = loser, winner
			}
			winner.P, loser.P, loser.Logit = winner.P+loser.P, 0, banned
		}
	}
}

func (s *infill) Clone(context.Context) (host.Stage, error) { return s.newStage(0), nil }
