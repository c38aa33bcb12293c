package generate_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

func TestTextIsWholeCharacters(t *testing.T) {
	for name, test := range map[string]struct{ pieces, want []string }{
		"a character in two tokens":     {[]string{"5\xe2\x82", "\xac", "</s>"}, []string{"5", "€"}},
		"a character cut short":         {[]string{"5\xe2\x82", "</s>"}, []string{"5"}},
		"a byte that fits no character": {[]string{"a\xff", "b", "</s>"}, []string{"a\ufffd", "b"}},
		"a control token":               {[]string{"a", "<s>", "b", "</s>"}, []string{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			job, _ := newJob(t, test.pieces, test.pieces...)
			assert.Equal(t, test.want, run(t, job).texts)
		})
	}
}

func TestStopStrings(t *testing.T) {
	for stop, want := range map[string][]string{
		"bc":       {"text a", "finished 4 (stop string)"},
		"b<s>c":    {"text a", "finished 4 (stop string)"},
		"<s>":      {"text a", "text b", "finished 3 (stop string)"},
		"bx":       {"text a", "text bc", "finished 5 (end of text)"},
		"cx":       {"text a", "text b", "last text c", "finished 5 (end of text)"},
		"c</s>":    {"text a", "text b", "finished 5 (stop string)"},
		"b<s>c<s>": {"text a", "last text bc", "finished 5 (end of text)"},
	} {
		job, _ := newJob(t, letters, "a", "b", "<s>", "c", "</s>")
		job.Stops = []string{stop}
		o := run(t, job)
		require.NoError(t, o.err)
		var got []string
		for _, event := range o.events {
			if !strings.HasPrefix(event, "sampled") && !strings.HasPrefix(event, "settled") {
				got = append(got, event)
			}
		}
		assert.Equal(t, want, got, stop)
	}
}

func TestTokensAfterAStopStringCountOnlyAsTakenBack(t *testing.T) {
	// With a limit of 3, the stop string settles only because generation ends.
	for maxTokens, dropped := range map[int]int{-1: 2, 3: 1} {
		job, _ := newJob(t, letters, "a", "b", "c", "d")
		job.Stops = []string{"b"}
		job.MaxTokens = maxTokens
		putFirst(t, job, newPhraseBan("d", "d", "d"))
		o := run(t, job)
		assert.Equal(t, []string{"settled 1 b", "finished 2 (stop string)"}, o.events[len(o.events)-2:])
		assert.Equal(t, dropped, o.finished.TakenBack)
	}
}

// FuzzStops checks streaming against the plain rule: generation ends at the first token with which the text has
// a stop string, and the text ends before the earliest such string.
func FuzzStops(f *testing.F) {
	vocab := testenv.Vocab{"a", "b", "ab", "bba", "é", ""}
	f.Add([]byte{0, 0, 2, 3}, "aab", "bb")
	f.Add([]byte{4, 3, 5, 0}, "aa", "éx")
	f.Fuzz(func(t *testing.T, tokens []byte, first, second string) {
		if first == "" || second == "" || len(tokens) == 0 {
			return
		}
		var pieces []string
		for _, b := range tokens {
			pieces = append(pieces, vocab[int(b)%len(vocab)])
		}
		job, _ := newJob(t, vocab, pieces...)
		job.Stops = []string{first, second}
		job.MaxTokens = len(pieces)
		o := run(t, job)
		text, reason := cutAtStop(pieces, job.Stops)
		assert.Equal(t, text, strings.Join(o.texts, ""))
		assert.Equal(t, reason, o.finished.Reason)
	})
}

func cutAtStop(pieces, stops []string) (string, generate.FinishReason) {
	var text string
	for _, piece := range pieces {
		text += piece
		end := len(text)
		for _, stop := range stops {
			if start := strings.Index(text, stop); start >= 0 {
				end = min(end, start)
			}
		}
		if end < len(text) {
			return text[:end], generate.StopString
		}
	}
	return text, generate.TokenLimit
}

func piecesAndOffsets(entries []generate.Logprob) (pieces []string, offsets []int) {
	for _, entry := range entries {
		pieces = append(pieces, entry.Piece)
		offsets = append(offsets, entry.Offset)
	}
	return pieces, offsets
}

func TestLogprobsFollowTheTextPastWideCharacters(t *testing.T) {
	vocab := testenv.Vocab{"猫猫", "a", "b", "STOP"}
	job, _ := newJob(t, vocab, vocab...)
	job.Logprobs = true
	job.Stops = []string{"abx", "bSTOP"} // the first holds "a" back until the second is seen
	pieces, offsets := piecesAndOffsets(run(t, job).logprobs)
	assert.Equal(t, []string{"猫猫", "a"}, pieces)
	assert.Equal(t, []int{0, 2}, offsets)
}

func TestLogprobsAreTheModelsAndSkipTokensThatWereTakenBack(t *testing.T) {
	job, _ := newJob(t, letters, "a", "b", "c", "</s>")
	job.Logprobs = true
	job.TopLogprobs = 1
	putFirst(t, job, newPhraseBan("b", "c"))
	entries := run(t, job).logprobs
	pieces, offsets := piecesAndOffsets(entries)
	assert.Equal(t, []string{"a", "_", "c", ""}, pieces)
	assert.Equal(t, []int{0, 1, 2, 3}, offsets)

	logTotal := math.Log(math.Exp(2) + math.Exp(1) + float64(len(letters)-2))
	assert.InDelta(t, 1-logTotal, entries[1].Logprob, 1e-6)
	require.Len(t, entries[1].Top, 1)
	assert.Equal(t, "b", entries[1].Top[0].Piece)
	assert.InDelta(t, 2-logTotal, entries[1].Top[0].Logprob, 1e-6)
}
