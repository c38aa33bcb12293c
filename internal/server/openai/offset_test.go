package openai

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
)

type spelled struct {
	host.Vocab
	pieces []string
}

func (v spelled) Piece(token host.Token) string  { return v.pieces[token] }
func (spelled) Flags(host.Token) host.TokenFlags { return 0 }

func TestScoresFollowTheTextPastWideCharacters(t *testing.T) {
	vocab := spelled{pieces: []string{"猫猫", "a", "b", "STOP"}}
	var tokens []string
	var offsets []int
	// The first holds "a" back until the second is seen.
	c := NewChoice(&Request{Stops: []string{"abx", "bSTOP"}}, vocab, func(d Delta) {
		for _, l := range d.Logprobs {
			tokens, offsets = append(tokens, l.Token), append(offsets, l.offset)
		}
	})
	var err error
	for i := range vocab.pieces {
		require.NoError(t, err)
		c.Sampled(i, make([]float32, len(vocab.pieces)), host.Token(i))
		err = c.Add(host.Token(i))
	}
	require.ErrorIs(t, err, ErrStopped)
	assert.Equal(t, []string{"猫猫", "a"}, tokens)
	assert.Equal(t, []int{0, 2}, offsets)
}
