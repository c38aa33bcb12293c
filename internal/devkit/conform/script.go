package conform

import (
	"math/rand/v2"
	"slices"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

const (
	promptLength = 24
	scriptLength = 96
)

// A script is a made-up sequence. Its text has few words and repeats its phrases, and those words
// are among each row's best, so that a sampler that reads the history has something to do.
type script struct {
	prompt []host.Token
	steps  []step
}

// A step is one token's worth of input.
type step struct {
	row []float32
	// before does what earlier stages might have, and says what that is.
	before lead
	// token is accepted, unless the stage selects one.
	token host.Token
}

type lead struct {
	name string
	run  func(c *host.Candidates)
}

var (
	uncut   = lead{"with no cut", func(*host.Candidates) {}}
	topK    = lead{"after top_k", func(c *host.Candidates) { c.KeepTop(40) }}
	leading = []lead{uncut, topK, {"after temperature and min_p", func(c *host.Candidates) {
		c.Scale(1.5)
		c.KeepAbove(c.Max() - 4)
	}}}
)

func newScript(vocab host.Vocab, leads []lead) *script {
	vocabSize := vocab.Size()
	random := rand.New(rand.NewPCG(seed, seed))
	var words []host.Token
	for range 12 {
		words = append(words, host.Token(vocabSize/4+random.IntN(vocabSize-vocabSize/4))) // special tokens are seldom there
	}
	var rows [][]float32
	for range 16 { // which has no factor in common with the number of leads
		row := synthetic.Zipf(random, vocabSize)
		top := slices.Max(row)
		for _, word := range words {
			row[word] = top - 5*random.Float32()
		}
		rows = append(rows, row)
	}
	var text []host.Token
	for len(text) < promptLength+scriptLength {
		from := random.IntN(len(words) - 4)
		text = append(text, words[from:from+1+random.IntN(5)]...)
	}
	for token := range host.Token(vocabSize) {
		if vocab.Flags(token)&host.EndsGeneration != 0 {
			text[promptLength+scriptLength-1] = token
		}
	}
	s := &script{prompt: text[:promptLength]}
	for i := range scriptLength {
		s.steps = append(s.steps, step{rows[i%len(rows)], leads[i%len(leads)], text[promptLength+i]})
	}
	return s
}
