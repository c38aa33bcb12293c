package host_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
)

var nan = float32(math.NaN())

func candidates(t *testing.T, logits ...float32) *host.Candidates {
	t.Helper()
	c := new(host.Candidates)
	require.NoError(t, c.Reset(logits))
	return c
}

func TestResetRefusesRowsThatCannotBeSampled(t *testing.T) {
	long := make([]float32, 1000)
	long[700] = nan
	for want, row := range map[string][]float32{
		"the logit of token 1 is NaN":   {1, nan, 2},
		"the logit of token 700 is NaN": long,
		"the logit of token 2 is +Inf":  {1, 2, -banned},
		"every logit is -inf":           {banned, banned, banned},
		"the row of logits is empty":    {},
	} {
		var c host.Candidates
		require.ErrorContains(t, c.Reset(row), want)
		c.KeepTop(2)
		c.KeepMass(0.5, 0)
		c.Scale(0.5)
		c.Softmax()
		c.SelectBest()
		c.Draw(0.5)
		_, selected := c.Selected()
		assert.False(t, selected, want)
		require.ErrorContains(t, c.Err(), want)
	}
}

func TestEveryChangeClearsTheSelection(t *testing.T) {
	for name, change := range map[string]func(*host.Candidates){
		"Sort":      (*host.Candidates).Sort,
		"KeepTop":   func(c *host.Candidates) { c.KeepTop(9) },
		"KeepAbove": func(c *host.Candidates) { c.KeepAbove(-9) },
		"KeepMass":  func(c *host.Candidates) { c.KeepMass(0.99, 0) },
		"SetLogit":  func(c *host.Candidates) { c.SetLogit(0, 1) },
		"Mask":      func(c *host.Candidates) { c.Mask([]byte{0xff}) },
		"Scale":     func(c *host.Candidates) { c.Scale(2) },
	} {
		c := candidates(t, 1, 3, 2, 0)
		c.SelectBest()
		change(c)
		_, selected := c.Selected()
		assert.False(t, selected, name)
	}
}

func TestOnlyALiveCandidateCanBeSelected(t *testing.T) {
	c := candidates(t, 1, 3, banned, 0)
	c.KeepAbove(1)
	for _, id := range []host.Token{-1, 2, 3, 4} {
		require.ErrorContains(t, c.Select(id), "cannot be selected")
	}
	require.NoError(t, c.Select(0))
}

func TestEditsCannotMakeALogitInvalid(t *testing.T) {
	c := candidates(t, 1, 3)
	c.SetLogit(0, -banned)
	assert.Equal(t, float32(math.MaxFloat32), c.Logit(0))
	c.SetLogit(1, nan)
	require.EqualError(t, c.Err(), "the logit of token 1 is NaN")

	c = candidates(t, 1, 3)
	c.Mask(nil)
	require.ErrorIs(t, c.Err(), host.ErrNoCandidates)
}

func TestReplaceRefusesAnInvalidAnswer(t *testing.T) {
	type records = []host.Record
	for _, test := range []struct {
		records records
		omitted int
		sorted  bool
		want    string
	}{
		{records: records{{ID: 7, Logit: 1}}, want: "token 7 was not among the candidates"},
		{records: records{{ID: -1, Logit: 1}}, want: "token -1 was not among the candidates"},
		{records: records{{ID: 1, Logit: 1}, {ID: 1, Logit: 1}}, want: "token 1 appears twice"},
		{records: records{{ID: 2, Logit: 1}}, want: "token 2 was banned or cut, and came back"},
		{records: records{{ID: 0, Logit: nan}}, want: "is NaN"},
		{records: records{{ID: 0, Logit: -banned}}, want: "is +Inf"},
		{records: records{{ID: 0, Logit: banned}}, want: "no candidate is left"},
		{records: nil, want: "no candidate is left"},
		{records: records{{ID: 0, Logit: 1}}, omitted: 4, want: "there were only 4 in all"},
		{records: records{{ID: 0, Logit: 1}, {ID: 1, Logit: 3}}, sorted: true, want: "marked as sorted"},
	} {
		c := candidates(t, 1, 3, banned, 0)
		before := slices.Clone(c.Records())
		_, err := c.Replace(test.records, test.omitted, test.sorted)
		require.ErrorContains(t, err, test.want)
		assert.Equal(t, before, c.Records())
	}
}

func TestReplaceReportsOnlyRealChanges(t *testing.T) {
	c := candidates(t, 1, 3, 2)
	changed, err := c.Replace(slices.Clone(c.Records()), 0, false)
	require.NoError(t, err)
	assert.False(t, changed)

	reversed := slices.Clone(c.Records())
	slices.Reverse(reversed)
	changed, err = c.Replace(reversed, 0, false)
	require.NoError(t, err)
	assert.True(t, changed)
	assert.Equal(t, 0, c.Index(2))
}

func TestEditsInPlace(t *testing.T) {
	c := candidates(t, 1, 3, 2)
	c.KeepTop(3)
	records := c.Records()
	records[0].Logit -= 10
	_, err := c.Replace(records, 0, false)
	require.NoError(t, err)
	assert.Equal(t, float32(2), c.Max())

	c.Edit()[2].Logit = 7
	assert.Equal(t, []host.Record{{ID: 0, Logit: 7}}, c.Top(1))
	c.Edit()[1].Logit = nan
	require.EqualError(t, c.Err(), "the logit of token 2 is NaN")
}

func TestForceBringsBackACutTokenButNotABannedOne(t *testing.T) {
	c := candidates(t, 1, 3, 2, banned, 0)
	c.SetLogit(4, banned)
	c.KeepTop(2)
	c.SetLogit(2, banned)
	for _, id := range []host.Token{-1, 2, 3, 4, 5} {
		assert.False(t, c.Force(id), id)
	}
	assert.True(t, c.Force(0))
	assert.Equal(t, []host.Record{{ID: 0, Logit: 1}}, c.Records())
}

func TestDeviationSurvivesHugeLogits(t *testing.T) {
	for _, size := range []int{2, 2000} {
		c := candidates(t, slices.Repeat([]float32{0, -3e38}, size/2)...)
		assert.InEpsilon(t, 1.5e38, c.Deviation(), 1e-6)
	}
}
