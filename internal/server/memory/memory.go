// Package memory keeps the memory of the requests under way within a total for each tenant, and one for the server.
//
// Each total is divided between the phases of a request. A request goes through the phases in order, and reserves
// at most once in each, before it takes a slot of the scheduler. So a request waits only for requests that are
// further on than it is, and those that are generating never wait for memory. That rules out a deadlock.
package memory

import (
	"container/list"
	"sync"
)

// A Phase is a step of a request, with its own part of each total.
type Phase int

// The phases, in their order.
const (
	Receiving  Phase = iota // the connection, and the body as it was sent
	Parsing                 // all that is made from the body
	Generating              // the chains and the answer
	phaseCount
)

// String returns the phase's label in the metrics.
func (p Phase) String() string { return [...]string{"receiving", "parsing", "generating"}[p] }

// These are the eighths of a total up to which a phase may reserve, and grow. The difference is kept for requests
// that have begun to generate, so that a full queue does not fail them.
var (
	reservingEighths = [phaseCount]int64{Receiving: 1, Parsing: 2, Generating: 4}
	growingEighths   = [phaseCount]int64{Receiving: 1, Parsing: 2, Generating: 5}
)

// An Owner is a tenant, with its total.
type Owner struct {
	ID string
	// Quota is the tenant's memory_bytes, or 0 if it has none.
	Quota int64
	// IsLocal is set for the local user, who may use all of the server's total. Any other owner may use half.
	IsLocal bool
}

// A Ledger counts what each owner holds. It is safe for concurrent use.
type Ledger struct {
	total int64

	mu      sync.Mutex
	held    [phaseCount]int64
	byOwner map[string][phaseCount]int64
	waiting [phaseCount]list.List // of *claim, the oldest first
}

// A claim asks for more bytes in one phase.
type claim struct {
	owner   Owner
	phase   Phase
	bytes   int64
	eighths int64
	granted chan struct{} // of a claim that waits
}

// NewLedger takes the server's total, in bytes.
func NewLedger(total int64) *Ledger {
	return &Ledger{total: total, byOwner: map[string][phaseCount]int64{}}
}

// Load reports what each owner holds in each phase.
func (l *Ledger) Load(report func(owner string, phase Phase, bytes int64)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for owner, held := range l.byOwner {
		for phase := range phaseCount {
			report(owner, phase, held[phase])
		}
	}
}

func (l *Ledger) totalOf(owner Owner) int64 {
	switch {
	case owner.IsLocal:
		return l.total
	case owner.Quota > 0:
		return min(owner.Quota, l.total/2)
	}
	return l.total / 2
}

// limitOf is the most that the claim's owner may hold in its phase.
func (l *Ledger) limitOf(c *claim) int64 { return l.totalOf(c.owner) / 8 * c.eighths }

// The methods below need the lock.

func (l *Ledger) fitsOwner(c *claim) bool {
	return l.byOwner[c.owner.ID][c.phase]+c.bytes <= l.limitOf(c)
}

func (l *Ledger) fitsServer(c *claim) bool { return l.held[c.phase]+c.bytes <= l.total/8*c.eighths }

func (l *Ledger) add(owner string, phase Phase, bytes int64) {
	l.held[phase] += bytes
	held := l.byOwner[owner]
	held[phase] += bytes
	l.byOwner[owner] = held
	if held == [phaseCount]int64{} {
		delete(l.byOwner, owner)
	}
}

// grantWaiting grants claims until the next in line does not fit the server's total. It then grants no other, so
// that small claims cannot starve another owner's large one.
func (l *Ledger) grantWaiting(phase Phase) {
	for element := l.nextInLine(phase); element != nil; element = l.nextInLine(phase) {
		c := element.Value.(*claim)
		if !l.fitsServer(c) {
			return
		}
		l.add(c.owner.ID, phase, c.bytes)
		l.waiting[phase].Remove(element)
		close(c.granted)
	}
}

// nextInLine returns the oldest claim of the owner that holds the least, among those that fit their owner's total.
// Only a small claim may pass an earlier one of its owner's, so that a batch job does not hold up a chat.
func (l *Ledger) nextInLine(phase Phase) (next *list.Element) {
	const smallClaimsInATotal = 16
	hasEarlier := map[string]bool{}
	var leastHeld int64
	for element := l.waiting[phase].Front(); element != nil; element = element.Next() {
		c := element.Value.(*claim)
		mayGo := !hasEarlier[c.owner.ID] || c.bytes <= l.limitOf(c)/smallClaimsInATotal
		hasEarlier[c.owner.ID] = true
		held := l.byOwner[c.owner.ID][phase]
		if mayGo && l.fitsOwner(c) && (next == nil || held < leastHeld) {
			next = element
			leastHeld = held
		}
	}
	return next
}
