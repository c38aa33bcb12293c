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
		Summary: "For fill-in-the-middle, after top_k and top_p. It ends the text if the end is at all likely. " +
			"Otherwise it merges tokens that share a prefix and keeps the likely ones, or ends the text if " +
			"there is none.",
		Traits:       host.Traits{Cuts: true, NeedsText: true},
		Order:        195,
		scratchBytes: 32,
	})
}

type infillConfig struct {
	ends      []bool // by token: whether it ends generation
	endOfTurn host.Token
	// With the vocabulary in alphabetical order, rank is each token's position, and extensions
	// are the positions of the tokens that start with its text.
	rank       []int32
	extensions []span
}

type span struct{ from, to int32 }

func (c *infillConfig) prepare(env host.Env) error {
	if env.Vocab == nil {
		return fmt.Errorf("it %w", host.ErrNoVocab)
	}
	size := env.Vocab.Size()
	pieces := make([]string, size) // empty for a control token
	c.ends = make([]bool, size)
	for token := range host.Token(size) {
		flags := env.Vocab.Flags(token)
		c.ends[token] = flags&host.EndsGeneration != 0
		if flags&host.Control == 0 {
			pieces[token] = env.Vocab.Piece(token)
		}
	}
	c.endOfTurn = host.Token(slices.Index(c.ends, true))
	if ender, ok := env.Vocab.(host.TurnEnder); ok {
		c.endOfTurn = ender.EndOfTurn()
	}
	c.indexPrefixes(pieces)
	return nil
}

// indexPrefixes fills rank and extensions.
func (c *infillConfig) indexPrefixes(pieces []string) {
	sorted := make([]host.Token, len(pieces))
	for i := range sorted {
		sorted[i] = host.Token(i)
	}
	slices.SortFunc(sorted, func(a, b host.Token) int { return strings.Compare(pieces[a], pieces[b]) })

	c.rank = make([]int32, len(pieces))
	c.extensions = make([]span, len(pieces))
	from := 0 // the position of the first token that has the current text
	for position, token := range sorted {
		piece := pieces[token]
		if piece != pieces[sorted[from]] {
			from = position
		}
		c.rank[token] = int32(position)
		if piece != "" {
			later := sorted[from:]
			count := sort.Search(len(later), func(i int) bool { return !strings.HasPrefix(pieces[later[i]], piece) })
			c.extensions[token] = span{int32(from), int32(from + count)}
		}
	}
}

func (c *infillConfig) newStage(int64) host.Stage { return &infill{infillConfig: c} }

// infill picks what llama.cpp's sampler of that name does, without comparing every pair of tokens.
type infill struct {
	*infillConfig
	memoryless
	records []host.Record
	byRank  []int64 // a candidate's rank in the high half, and its index in the low
	related []int32 // scratch: the indices of the candidates that extend one candidate's text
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
	var textMass, endMass float32
	for _, r := range s.records {
		if s.ends[r.ID] {
			endMass += r.P
		} else {
			textMass += r.P
		}
	}
	if 3*endMass*float32(c.Len()) > textMass {
		s.records = slices.DeleteFunc(s.records, func(r host.Record) bool { return !s.ends[r.ID] })
	} else {
		s.mergePrefixes()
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

// mergePrefixes merges each candidate, from the best down, with those that extend its text. The
// likelier of a pair takes the other's probability, and the other is banned.
func (s *infill) mergePrefixes() {
	s.byRank = s.byRank[:0]
	for i, r := range s.records {
		s.byRank = append(s.byRank, int64(s.rank[r.ID])<<32|int64(i))
	}
	slices.Sort(s.byRank)
	for i := range s.records {
		prefix := &s.records[i]
		if prefix.Logit == banned {
			continue
		}
		extensions := s.extensions[prefix.ID]
		first, _ := slices.BinarySearch(s.byRank, int64(extensions.from)<<32)
		s.related = s.related[:0]
		for k := first; k < len(s.byRank) && s.byRank[k]>>32 < int64(extensions.to); k++ {
			s.related = append(s.related, int32(s.byRank[k]))
		}
		slices.Sort(s.related)
		for _, j := range s.related {
			winner, loser := prefix, &s.records[j]
			if winner == loser || winner.Logit == banned || loser.Logit == banned {
				continue
			}
			if loser.P > winner.P {
				winner, loser = loser, winner
			}
			winner.P += loser.P
			loser.P = 0
			loser.Logit = banned
		}
	}
}

func (s *infill) Clone(context.Context) (host.Stage, error) { return s.newStage(0), nil }
