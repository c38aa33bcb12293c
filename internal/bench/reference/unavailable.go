//go:build !llama

package reference

import (
	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/llama"
)

// A Chain cannot be made in this build. Its methods exist so that callers compile.
type Chain struct{ absent }

type absent interface {
	Sample(logits []float32) host.Token
	Step(index int, candidates []host.Record, sorted bool) host.Token
	Sorted() bool
	Accept(token host.Token)
	Candidates() []host.Record
	Reset()
	Close()
}

// New returns llama.ErrUnavailable.
func New([]Stage, *Vocab, int, uint32) (*Chain, error) { return nil, llama.ErrUnavailable }

// A Vocab cannot be made in this build.
type Vocab struct{ absent }

// LoadVocab returns llama.ErrUnavailable.
func LoadVocab(string) (*Vocab, error) { return nil, llama.ErrUnavailable }
