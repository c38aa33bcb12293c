package memory

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// longestWait is how long a request waits in one phase, before it is refused. It allows for the long answers
// of the requests ahead.
const longestWait = 5 * time.Minute

// A Reservation is the memory of one request. It is safe for concurrent use.
type Reservation struct {
	ledger *Ledger
	owner  Owner
	// held is what the ledger counts, and used the part of it that is in use. The ledger's lock guards both.
	held, used [phaseCount]int64
}

// Open returns an empty reservation, which the caller must close.
func (l *Ledger) Open(owner Owner) *Reservation { return &Reservation{ledger: l, owner: owner} }

// Reserve waits until the request may hold some bytes. Call it before any Use in that phase or a later one.
func (r *Reservation) Reserve(ctx context.Context, phase Phase, bytes int64) error {
	l := r.ledger
	c := &claim{
		owner:   r.owner,
		phase:   phase,
		bytes:   bytes,
		eighths: reservingEighths[phase],
		granted: make(chan struct{}),
	}
	if bytes > l.limitOf(c) {
		return l.neverFits(c, bytes)
	}
	l.mu.Lock()
	element := l.waiting[phase].PushBack(c)
	l.grantWaiting(phase)
	l.mu.Unlock()

	select {
	case <-c.granted:
	case <-ctx.Done():
	case <-time.After(longestWait):
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-c.granted:
		r.held[phase] += bytes
		return nil
	default:
	}
	l.waiting[phase].Remove(element)
	l.grantWaiting(phase) // the claim may have held up others
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.busy(c)
}

// Use counts some bytes as in use. Past what is reserved it takes more, or else fails: it never waits.
func (r *Reservation) Use(phase Phase, bytes int64) error {
	l := r.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	wanted := r.used[phase] + bytes
	if wanted > r.held[phase] {
		c := &claim{owner: r.owner, phase: phase, bytes: wanted - r.held[phase], eighths: growingEighths[phase]}
		if wanted > l.limitOf(c) {
			return l.neverFits(c, wanted)
		}
		if !l.fitsOwner(c) || !l.fitsServer(c) {
			return l.busy(c)
		}
		l.add(r.owner.ID, phase, c.bytes)
		r.held[phase] = wanted
	}
	r.used[phase] = wanted
	return nil
}

// Free undoes a Use. The request keeps the bytes for its next one.
func (r *Reservation) Free(phase Phase, bytes int64) {
	r.ledger.mu.Lock()
	defer r.ledger.mu.Unlock()
	r.used[phase] -= bytes
}

// Shrink divides what the request holds in a phase whose work is done.
func (r *Reservation) Shrink(phase Phase, divisor int64) {
	l := r.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	kept := r.held[phase] / divisor
	l.add(r.owner.ID, phase, kept-r.held[phase])
	r.held[phase] = kept
	r.used[phase] /= divisor
	l.grantWaiting(phase)
}

// Close gives back all that the request holds.
func (r *Reservation) Close() {
	l := r.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	for phase := range phaseCount {
		l.add(r.owner.ID, phase, -r.held[phase])
		r.held[phase] = 0
		l.grantWaiting(phase)
	}
}

const serverTotal = "the server's --request-memory"

// nameOf names the setting that decides an owner's total.
func (l *Ledger) nameOf(owner Owner) string {
	switch {
	case owner.IsLocal:
		return serverTotal
	case l.totalOf(owner) == owner.Quota:
		return "this tenant's memory_bytes quota"
	}
	return "one tenant's half of " + serverTotal
}

func (l *Ledger) busy(c *claim) error {
	total := serverTotal
	if !l.fitsOwner(c) {
		total = l.nameOf(c.owner)
	}
	return problem.Busy("memory_quota", time.Second, "other requests are using up %s", total)
}

func (l *Ledger) neverFits(c *claim, wanted int64) error {
	sizes := fmt.Sprintf("needs at least %s of memory, but %s allows %s for that",
		humanize.IBytes(uint64(wanted)), l.nameOf(c.owner), humanize.IBytes(uint64(l.limitOf(c))))
	if c.phase == Generating {
		return problem.New(http.StatusBadRequest, "too_much_memory",
			"generating the answer %s; ask for fewer choices, stages, tokens, logprobs or inputs", sizes)
	}
	return problem.New(http.StatusRequestEntityTooLarge, "too_much_memory",
		"%s the body %s; send a smaller one, with fewer values or a simpler grammar", c.phase, sizes)
}
