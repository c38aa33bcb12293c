package host

import (
	"context"
	"math"
	"strings"
	"time"
)

// A Fueled stage counts its work, as a plugin does.
type Fueled interface {
	// FuelUsed is the total since the sequence began.
	FuelUsed() int64
}

// A tracer keeps a copy of the candidates after each stage. While the stages run it only copies,
// so it cannot change a pick and hardly changes a timing.
type tracer struct {
	points []point // the row, and then the output of each stage
	done   int     // how many points the last Sample reached
	stage  int     // the index of the stage that is being called
	layout *layout
	// takenBack are banned after the row is recorded, so that its probabilities are the model's.
	takenBack []Token
}

// A point is what the tracer records of the row, or of one stage.
type point struct {
	candidates Candidates
	elapsed    time.Duration
	fuelBefore int64
	gauges     map[string]float64
}

type tracerKey struct{}

// A stage shows at most this many gauges for a token, with names of at most this many bytes.
const maxGauges, maxGaugeName = 16, 64

// Gauge shows a value in the trace of the current token. A stage calls it in Apply or Accept, with
// that call's context. It does nothing when tracing is off, or the value is not finite.
func Gauge(ctx context.Context, name string, value float64) {
	t, _ := ctx.Value(tracerKey{}).(*tracer)
	if t == nil || t.stage+1 >= len(t.points) || math.IsNaN(value) || math.IsInf(value, 0) {
		return
	}
	gauges := t.points[t.stage+1].gauges
	name = name[:min(len(name), maxGaugeName)]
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

// attach returns a context in which [Gauge] finds the tracer.
func (t *tracer) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, tracerKey{}, t)
}

// begin starts the trace of a token, and records its row.
func (t *tracer) begin(ch *Chain, c *Candidates, takenBack []Token) {
	if t.layout != ch.layout {
		t.layout = ch.layout
		t.points = make([]point, len(ch.links)+1)
	}
	for i, l := range ch.links {
		p := &t.points[i+1]
		p.fuelBefore = fuelOf(l.stage)
		p.gauges = map[string]float64{}
	}
	t.done = 0
	t.takenBack = append(t.takenBack[:0], takenBack...)
	t.record(c, 0)
}

// record fills the next point.
func (t *tracer) record(c *Candidates, elapsed time.Duration) {
	p := &t.points[t.done]
	p.candidates.CopyFrom(c)
	p.elapsed = elapsed
	t.stage = t.done
	t.done++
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
