// Package conform is the conformance suite for plugins: the half of the ABI that only running one
// can check.
package conform

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

// A Subject is a plugin, and how to run it.
type Subject struct {
	Plugin wasm.Plugin
	// Params are topped up with a made-up value for each required one that they lack.
	Params host.Params
	// Vocab may be nil, for a made-up one.
	Vocab host.Vocab
	// Like may name a native stage that the plugin should behave as.
	Like string
}

// A Status is how a check went.
type Status string

// Only Fail means that the plugin does not conform.
const (
	Pass Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// A Result is that of one check. Advice says what to change, unless it passed.
type Result struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Advice string `json:"advice,omitempty"`
}

// A finding is a check's own verdict, as opposed to an error of the plugin's.
type finding struct {
	status         Status
	detail, advice string
}

func (f *finding) Error() string { return f.detail }

func failing(advice, format string, args ...any) error {
	return &finding{Fail, fmt.Sprintf(format, args...), advice}
}

func warning(advice, format string, args ...any) error {
	return &finding{Warn, fmt.Sprintf(format, args...), advice}
}

// A check returns what it found to be so, or an error.
type check struct {
	name string
	run  func(s *suite) (detail string, err error)
}

const (
	smallVocab = 4099 // no multiple of a vector's width
	usualVocab = 128_256
	largeVocab = 1 << 18

	seed = 42
)

type suite struct {
	Subject
	ctx     context.Context
	about   wasm.Description
	factory host.Factory
	script  *script
	trials  []*trial // open
	// headOnly is set for a plugin that needs tokens which a cut can take away, as a grammar does.
	headOnly bool
}

// Run yields each check's result as it is ready. It ends early if ctx does, or if the plugin
// cannot run at all.
func Run(ctx context.Context, subject Subject) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		s := &suite{Subject: subject, ctx: ctx, about: subject.Plugin.Describe()}
		if s.Vocab == nil {
			s.Vocab = synthetic.Vocab(smallVocab)
		}
		s.script = newScript(s.Vocab, leading)
		essential := []check{{"start", (*suite).checkStart}, {"answers", (*suite).checkAnswers}}
		laws := []check{{"determinism", (*suite).checkDeterminism}, {"reset", (*suite).checkReset}, {"clone", (*suite).checkClone}, {"restore", (*suite).checkRestore}, {"order", (*suite).checkOrder}}
		if s.about.Rewind > 0 {
			laws = append(laws, check{"rewinding", (*suite).checkRewinding})
		}
		checks := slices.Concat(essential, laws, edgeChecks(), []check{{"memory", (*suite).checkMemory}, {"cost", (*suite).checkCost}})
		if s.Like != "" {
			checks = append(checks, check{"like " + s.Like, (*suite).checkLike})
		}
		for i, c := range checks {
			result := s.result(c)
			if ctx.Err() != nil || !yield(result) || result.Status == Fail && i < len(essential) {
				return
			}
		}
	}
}

func (s *suite) result(c check) Result {
	detail, err := c.run(s)
	for _, t := range s.trials {
		err = errors.Join(err, t.Close())
	}
	s.trials = nil
	if found, ok := errors.AsType[*finding](err); ok {
		return Result{c.name, found.status, found.detail, found.advice}
	} else if err != nil {
		return Result{c.name, Fail, err.Error(), advise(err)}
	}
	return Result{Check: c.name, Status: Pass, Detail: detail}
}

func (s *suite) env(vocab host.Vocab) host.Env {
	return host.Env{Vocab: vocab, ContextSize: longRun + promptLength, CanRewind: true}
}

// leads leaves out the cuts for a plugin that cannot follow one.
func (s *suite) leads(all ...lead) []lead {
	if s.headOnly {
		return []lead{uncut}
	}
	return all
}

func isWarning(err error) bool {
	found, ok := errors.AsType[*finding](err)
	return ok && found.status == Warn
}
