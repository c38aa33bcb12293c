// Package schedule shares a model among sequences by continuous batching.
//
// Each sequence samples on its own goroutine, and asks for its next logits when it is ready. One
// loop decodes together all that have asked, so a slow sequence only misses batches.
package schedule

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/llama"
)

// A Model is a [llama.Batcher].
type Model interface {
	Size() int
	Decode(parts []llama.Part) error
	Truncate(sequence, length int) int
}

// Options size a scheduler.
type Options struct {
	Slots, ContextSize, VocabSize int
	// Queue is how many sequences may wait, besides those that the slots hold.
	Queue int
}

// An Owner is whom sequences are shared fairly with, and the only one whose prompts they reuse.
type Owner struct {
	ID string
	// Running is the most of its sequences that are admitted at once, and Waiting the most that are not yet.
	Running, Waiting int
}

// ErrQueueFull refuses a sequence.
var ErrQueueFull = errors.New("the queue is full")

var errClosed = errors.New("the scheduler is closed")

// A Scheduler is safe for concurrent use.
type Scheduler struct {
	model   Model
	options Options
	wake    chan struct{}
	stopped chan struct{}

	mu        sync.Mutex
	sequences []*Sequence // in order of arrival
	slots     []*slot
	owners    map[string]*account
	clock     uint64 // counts the slots that were given
	grace     time.Duration
	jobsRest  time.Time // likewise, for work other than decoding
	closed    bool
}

type account struct {
	Owner
	waiting, admitted, seated int
	served                    uint64
	// rests is until when a sequence of its that stalled must leave the model to other owners.
	rests time.Time
}

// A slot is one of the model's sequences. It keeps its tokens when it is left.
type slot struct {
	index  int
	holder *Sequence
	owner  string
	tokens []host.Token
	used   uint64
}

// New starts a scheduler, which has the model to itself until Close. The model may be nil if no sequence decodes.
func New(model Model, options Options) *Scheduler {
	s := &Scheduler{model: model, options: options, wake: make(chan struct{}, 1), stopped: make(chan struct{}), owners: map[string]*account{}}
	for i := range options.Slots {
		s.slots = append(s.slots, &slot{index: i})
	}
	go s.loop()
	return s
}

// Close waits for the batch under way, and fails every sequence.
func (s *Scheduler) Close() {
	s.change(func() { s.closed = true })
	<-s.stopped
}

func (s *Scheduler) change(do func()) {
	s.mu.Lock()
	do()
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Enqueue adds a sequence for each prompt, or none. A prompt only guides the choice of a slot, and
// without one, the sequence neither reuses nor harms what a slot holds until it decodes.
func (s *Scheduler) Enqueue(owner Owner, prompts ...[]host.Token) (added []*Sequence, err error) {
	s.change(func() {
		a := s.owners[owner.ID]
		if a == nil {
			a = new(account)
		}
		a.Owner = owner
		if len(s.sequences)+len(prompts) > len(s.slots)+s.options.Queue || a.admitted+a.waiting+len(prompts) > a.Running+a.Waiting {
			err = ErrQueueFull
			return
		}
		for _, prompt := range prompts {
			added = append(added, &Sequence{scheduler: s, account: a, hint: prompt, admission: make(chan struct{}), answer: make(chan error, 1)})
		}
		s.owners[owner.ID], a.waiting, s.sequences = a, a.waiting+len(added), append(s.sequences, added...)
	})
	return added, err
}

// Load calls report for each owner that has sequences.
func (s *Scheduler) Load(report func(owner string, running, waiting int)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, a := range s.owners {
		report(id, a.admitted, a.waiting)
	}
}

// remove is called under the lock.
func (s *Scheduler) remove(q *Sequence) {
	i := slices.Index(s.sequences, q)
	if i < 0 {
		return
	}
	s.sequences = slices.Delete(s.sequences, i, i+1)
	q.unseat()
	if q.admitted {
		q.account.admitted--
	} else {
		q.account.waiting--
	}
	if q.account.admitted+q.account.waiting == 0 {
		delete(s.owners, q.account.ID)
	}
}
