package host

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// A Trace is what each stage did to one token. It is the caller's to keep.
type Trace struct {
	// Token is the one selected, or -1 if the chain selected none.
	Token Token
	// Steps start with the row as it came, named "logits". If a stage failed, they end before it.
	Steps []Step
	// Leaders are the likeliest tokens of each step, and the one selected, by their probability in the row.
	Leaders []Leader
}

// A Step describes the candidates that a stage left.
type Step struct {
	Name    string
	In, Out int     // unbanned candidates
	Kept    float64 // the share of the probability going in that belonged to those left
	Entropy float64 // in nats
	// Elapsed is the time of Apply. Work that a stage puts off, such as a sort, counts for the one that needs it.
	Elapsed time.Duration
	// Fuel and Gauges cover Apply, and an Accept that has followed.
	Fuel   int64
	Gauges map[string]float64
	// Skipped is the failure of a [Skipper] that has stepped aside.
	Skipped error
}

// A Leader is one token's way through the steps.
type Leader struct {
	ID   Token
	Text string    // as [Vocab.Piece] gives it, if the chain has a vocabulary
	P    []float64 // after each step; it is 0 only where the token is cut or banned
	// Withheld says why no stage was offered the token. It is empty if they were.
	Withheld Withheld
}

// Withheld is a reason for which a token of the row is banned before the first stage.
type Withheld string

// The reasons: a [Rewinder] took the token back from this place, or a [Suppressor] lists it.
const (
	TakenBack  Withheld = "taken back"
	Suppressed Withheld = "suppressed"
)

// A Fueled stage counts its work, as a plugin does.
type Fueled interface {
	// FuelUsed is the total since the sequence began.
	FuelUsed() int64
}

// A tracer only copies while the stages run, so that it cannot change a pick and hardly changes a time.
type tracer struct {
	points []point // the row, and then each stage
	done   int     // how many the last Sample reached
	stage  int     // the one being called
	layout *layout
	// takenBack are banned after the row is noted, so that its probabilities are the model's.
	takenBack []Token
}

type point struct {
	candidates Candidates
	elapsed    time.Duration
	fuelBefore int64
	gauges     map[string]float64
}

type tracerKey struct{}

// A stage shows at most this many gauges for a token, with names of at most this many bytes.
const maxGauges, maxGaugeName = 16, 64

// Gauge shows a value in the trace of the token at hand. A stage calls it in Apply or Accept, with
// that call's context. It does nothing when tracing is off, or the value is not finite.
func Gauge(ctx context.Context, name string, value float64) {
	t, _ := ctx.Value(tracerKey{}).(*tracer)
	if t == nil || t.stage+1 >= len(t.points) || math.IsNaN(value) || math.IsInf(value, 0) {
		return
	}
	gauges, name := t.points[t.stage+1].gauges, name[:min(len(name), maxGaugeName)]
	if _, known := gauges[name]; known || len(gauges) < maxGauges {
		gauges[strings.Clone(name)] = value
	}
}

// SetTracing makes each Sample keep what [Chain.Trace] needs: a copy of the candidates after each
// stage. The picks stay the same. It is off in a new chain and in a fork.
func (ch *Chain) SetTracing(on bool) {
	ch.tracer = nil
	if on {
		ch.tracer = new(tracer)
	}
}

func (t *tracer) within(ctx context.Context) context.Context {
	return context.WithValue(ctx, tracerKey{}, t)
}

func (t *tracer) begin(ch *Chain, c *Candidates, takenBack []Token) {
	if t.layout != ch.layout {
		t.layout, t.points = ch.layout, make([]point, len(ch.links)+1)
	}
	for i, l := range ch.links {
		t.points[i+1].fuelBefore, t.points[i+1].gauges = fuelOf(l.stage), map[string]float64{}
	}
	t.done, t.takenBack = 0, append(t.takenBack[:0], takenBack...)
	t.note(c, 0)
}

func (t *tracer) note(c *Candidates, elapsed time.Duration) {
	t.points[t.done].candidates.CopyFrom(c)
	t.points[t.done].elapsed, t.stage, t.done = elapsed, t.done, t.done+1
}

func fuelOf(stage Stage) int64 {
	if fueled, ok := stage.(Fueled); ok {
		return fueled.FuelUsed()
	}
	return 0
}

// FuelUsed implements [Fueled], with the sum over the stages.
func (ch *Chain) FuelUsed() (fuel int64) {
	for _, l := range ch.links {
		fuel += fuelOf(l.stage)
	}
	return fuel
}

// Trace describes the last Sample, whose logits must be unchanged, with that many leaders from each
// step. It has no steps if tracing was off then, or the row was refused, or the stages have changed since.
func (ch *Chain) Trace(leaders int) Trace {
	t, trace := ch.tracer, Trace{Token: noToken}
	if t == nil || t.done == 0 || t.layout != ch.layout {
		return trace
	}
	ids := map[Token]bool{}
	if token, ok := t.points[t.done-1].candidates.Selected(); ok && t.done == len(t.points) {
		trace.Token, ids[token] = token, true
	}
	var scratch Candidates
	var given stageInput
	logSums := make([]float64, t.done)
	for i := range t.done {
		p := &t.points[i]
		scratch.CopyFrom(&p.candidates)
		for _, r := range scratch.Top(leaders) {
			ids[r.ID] = true
		}
		stats := scratch.Stats()
		scratch.KeepAbove(lowest)
		step := Step{Name: "logits", In: scratch.Len(), Out: scratch.Len(), Kept: 1, Entropy: max(0, stats.Entropy), Elapsed: p.elapsed}
		logSums[i] = stats.LogSumExp
		if i > 0 {
			ch.describe(&step, i-1, p)
			step.In = given.count
			if step.In != step.Out {
				step.Kept = massOf(scratch.Records(), given.candidates, given.logSum)
			}
		}
		given = stageInput{&p.candidates, step.Out, stats.LogSumExp}
		if i == 0 && len(ch.suppressed)+len(t.takenBack) > 0 {
			var err error
			given, err = withhold(&p.candidates, ch.suppressed, t.takenBack)
			if err != nil {
				return trace
			}
		}
		trace.Steps = append(trace.Steps, step)
	}
	for id := range ids {
		trace.Leaders = append(trace.Leaders, ch.follow(id, logSums))
	}
	slices.SortFunc(trace.Leaders, func(a, b Leader) int {
		return cmp.Or(cmp.Compare(b.P[0], a.P[0]), cmp.Compare(a.ID, b.ID))
	})
	return trace
}

// A stageInput is what a stage was given.
type stageInput struct {
	candidates *Candidates
	count      int // of the unbanned
	logSum     float64
}

// withhold gives the first stage's input. It fails if that leaves no token.
func withhold(row *Candidates, lists ...[]Token) (stageInput, error) {
	var offered, unbanned Candidates
	offered.CopyFrom(row)
	if err := offered.ban(lists...); err != nil {
		return stageInput{}, err
	}
	logSum := offered.Stats().LogSumExp
	unbanned.CopyFrom(&offered)
	unbanned.KeepAbove(lowest)
	return stageInput{&offered, unbanned.Len(), logSum}, nil
}

func (ch *Chain) describe(step *Step, index int, p *point) {
	stage := ch.links[index].stage
	step.Name, step.Fuel = stage.Name(), max(0, fuelOf(stage)-p.fuelBefore)
	if len(p.gauges) > 0 {
		step.Gauges = maps.Clone(p.gauges)
	}
	if skipper, ok := stage.(Skipper); ok {
		step.Skipped = skipper.Skipped()
	}
}

// massOf sums the probabilities that some tokens have among other candidates.
func massOf(tokens []Record, among *Candidates, logSum float64) (mass float64) {
	for _, r := range tokens {
		mass += math.Exp(float64(among.Logit(r.ID)) - logSum)
	}
	return min(mass, 1)
}

func (ch *Chain) follow(id Token, logSums []float64) Leader {
	leader := Leader{ID: id, P: make([]float64, len(logSums))}
	if ch.env.Vocab != nil && int(id) < ch.env.Vocab.Size() {
		leader.Text = ch.env.Vocab.Piece(id)
	}
	if slices.Contains(ch.tracer.takenBack, id) {
		leader.Withheld = TakenBack
	} else if slices.Contains(ch.suppressed, id) {
		leader.Withheld = Suppressed
	}
	for i, logSum := range logSums {
		if logit := ch.tracer.points[i].candidates.Logit(id); logit != banned {
			leader.P[i] = min(max(math.Exp(float64(logit)-logSum), math.SmallestNonzeroFloat32), 1)
		}
	}
	return leader
}
