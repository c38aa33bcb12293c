//go:build llama

package llama

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
)

func TestATieMayNotReachAShortlist(t *testing.T) {
	s := &shortlist{length: 2, row: slices.Repeat([]float32{banned}, 5)}
	ids := []host.Token{4, 0, 2, 1}
	row, err := s.fillRow(ids, []float32{3, 2, 1, 1})
	require.NoError(t, err)
	require.Equal(t, []float32{2, 1, 1, banned, 3}, row)

	_, err = s.fillRow(ids, []float32{3, 1, 1, 1})
	require.ErrorContains(t, err, "tie")

	row, err = s.fillRow([]host.Token{3, 0, 1}, []float32{7, banned, banned})
	require.NoError(t, err)
	require.Equal(t, []float32{banned, banned, banned, 7, banned}, row)
}
