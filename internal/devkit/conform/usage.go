package conform

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
)

const (
	// A long run has this many tokens, unless it first takes this much fuel or time.
	longRun     = 1 << 17
	longRunFuel = 5e9
	longRunTime = 5 * time.Second
	warmUp      = 256

	// A collector's heap grows by some megabytes before its first cycle.
	allocatorSlack, collectorSlack = 256 << 10, 8 << 20

	slowToken = time.Millisecond
)

func (t *trial) usage() wasm.Usage { return t.Stage.(wasm.Meter).Usage() }

func size(n int64) string { return humanize.IBytes(uint64(n)) }

func (s *suite) checkMemory() (string, error) {
	t, err := s.begin(s.factory, s.script.prompt, s.script.steps)
	if err != nil {
		return "", err
	}
	var early int64
	for start := time.Now(); t.tokens <= warmUp || t.tokens < longRun && t.usage().Fuel < longRunFuel && time.Since(start) < longRunTime; {
		next := s.script.steps[t.tokens%scriptLength]
		if t.tokens%128 != 0 {
			next.before = s.leads(topK)[0] // to get further in the time
		}
		if err := t.play(next); err != nil {
			return "", err
		}
		if t.tokens == warmUp {
			early = t.usage().Memory
		}
	}
	late := t.usage().Memory
	if _, err := t.Stage.(host.Snapshotter).SaveState(s.ctx, nil); err != nil {
		return "", fmt.Errorf("after %d tokens: %w", t.tokens, err)
	}
	detail := fmt.Sprintf("%s after %d tokens and %s after %d, with a state of %s", size(early), warmUp, size(late), t.tokens, size(t.usage().State))
	const advice = "free or reuse what each call allocates"
	// A history can take several times its size, in a growing array and in tables made from it.
	switch unexplained := late - early - 8*t.usage().State; {
	case unexplained > collectorSlack:
		return "", failing(advice, "it grows: %s", detail)
	case unexplained > allocatorSlack:
		return "", warning(advice+"; if its language collects garbage, this is no leak", "it grows: %s", detail)
	}
	return detail, nil
}

func (s *suite) checkCost() (string, error) {
	factory, script, err := s.resized(usualVocab)
	if err != nil {
		return "", err
	}
	whole, elapsed, err := s.cost(factory, script, uncut)
	detail := fmt.Sprintf("a token takes %s before any cut of %d", whole, len(script.steps[0].row))
	if err == nil && !s.headOnly {
		var cut string
		cut, _, err = s.cost(factory, script, topK)
		detail += ", and " + cut + " after top_k 40"
	}
	if err == nil && elapsed > slowToken {
		err = warning("put it after a stage that cuts; or cut first, by the host's operations, and read the records last", "%s", detail)
	}
	return detail, err
}

// cost gives the median time and the mean fuel of apply and accept together.
func (s *suite) cost(factory host.Factory, script *script, before lead) (text string, median time.Duration, err error) {
	t, err := s.begin(factory, script.prompt, nil)
	if err != nil {
		return "", 0, err
	}
	var times []time.Duration
	began, primed := time.Now(), t.usage().Fuel
	for _, next := range script.steps {
		next.before = before
		err := t.deal(next)
		start := time.Now()
		if err := cmp.Or(err, t.answer(next)); err != nil {
			return "", 0, err
		}
		times = append(times, time.Since(start))
		if time.Since(began) > time.Second {
			break
		}
	}
	slices.Sort(times)
	median = times[len(times)/2]
	text = fmt.Sprintf("%.1f µs", median.Seconds()*1e6)
	if t.usage().Fuel > primed {
		text += fmt.Sprintf(" (%s fuel)", humanize.Comma((t.usage().Fuel-primed)/int64(len(times))))
	}
	return text, median, nil
}
