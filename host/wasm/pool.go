package wasm

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// DefaultPoolSize is the pool's size until [SetPoolSize] is called.
const DefaultPoolSize = 256 << 20

// SetPoolSize bounds the bytes that instances may hold while they wait for a sequence, for the
// whole process. At 0, each is started only when it is needed.
func SetPoolSize(bytes int64) {
	warm.mu.Lock()
	warm.size = bytes
	evicted := warm.evict()
	warm.mu.Unlock()
	discard(evicted)
}

var warm = pool{size: DefaultPoolSize}

// A factory's stock is at most mostInStock instances, and about mostWarming of work.
const (
	mostInStock = 64
	mostWarming = time.Second
	// slowStart puts a factory in a lane of its own, where it cannot hold up the quick ones.
	slowStart = 50 * time.Millisecond
)

// A pool starts instances ahead of need. An instance leaves it once, and never comes back.
type pool struct {
	mu          sync.Mutex
	size, held  int64
	stocks      list.List // of *stock, the last to be drawn on first
	quick, slow lane
}

// A lane is a queue of stocks that want more, with a goroutine that lasts while there are any.
type lane struct {
	queue   []*stock
	warming bool
}

// A stock is the instances that wait for one factory.
type stock struct {
	settings  *settings
	place     *list.Element // nil once it is closed
	ready     []*instance
	wanted    int // it doubles when a sequence finds none ready
	queued    bool
	startTime time.Duration      // of the latest instance
	cancel    context.CancelFunc // of the instance that is being started
}

func (p *pool) open(settings *settings, first *instance) *stock {
	s := &stock{settings: settings, wanted: 1}
	p.mu.Lock()
	s.place = p.stocks.PushFront(s)
	evicted := p.add(s, first)
	p.mu.Unlock()
	discard(evicted)
	return s
}

func (p *pool) close(s *stock) {
	p.mu.Lock()
	if s.cancel != nil {
		s.cancel()
	}
	var evicted []*instance
	for len(s.ready) > 0 {
		evicted = append(evicted, p.pop(s))
	}
	p.stocks.Remove(s.place)
	s.place = nil
	p.mu.Unlock()
	discard(evicted)
}

// take returns an instance, or nil if none is ready.
func (p *pool) take(s *stock) (in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s == nil || s.place == nil || p.size <= 0 {
		return nil
	}
	p.stocks.MoveToFront(s.place)
	if len(s.ready) > 0 {
		in = p.pop(s)
		p.enqueue(s)
	}
	return in
}

// missed is told when a sequence has had to start its own instance, and how long that took.
func (p *pool) missed(s *stock, startTime time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s != nil && p.size > 0 {
		s.startTime, s.wanted = startTime, max(1, min(2*s.wanted, mostInStock, int(mostWarming/(startTime+1))))
		p.enqueue(s)
	}
}

func (p *pool) pop(s *stock) *instance {
	last := len(s.ready) - 1
	in := s.ready[last]
	s.ready[last], s.ready, p.held = nil, s.ready[:last], p.held-in.footprint()
	return in
}

func (p *pool) enqueue(s *stock) {
	if s.queued || s.place == nil || len(s.ready) >= s.wanted {
		return
	}
	l := &p.quick
	if s.startTime > slowStart {
		l = &p.slow
	}
	s.queued, l.queue = true, append(l.queue, s)
	if !l.warming {
		l.warming = true
		go p.fill(l)
	}
}

// add returns the instances that no longer fit.
func (p *pool) add(s *stock, in *instance) []*instance {
	if s.place == nil || in.footprint() > p.size {
		s.wanted = 0
		return []*instance{in}
	}
	s.ready, s.startTime, p.held = append(s.ready, in), in.startTime, p.held+in.footprint()
	return p.evict()
}

// evict empties the stocks that have gone longest unused. They are not filled again until they are missed.
func (p *pool) evict() (evicted []*instance) {
	for place := p.stocks.Back(); place != nil && p.held > p.size; place = place.Prev() {
		for s := place.Value.(*stock); len(s.ready) > 0 && p.held > p.size; s.wanted = len(s.ready) {
			evicted = append(evicted, p.pop(s))
		}
	}
	return evicted
}

// fill gives each stock in the queue one instance at a time.
func (p *pool) fill(l *lane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(l.queue) > 0 {
		s := l.queue[0]
		l.queue[0], l.queue = nil, l.queue[1:]
		if s.place != nil && len(s.ready) < s.wanted {
			p.startOne(s)
		}
		s.queued = false
		p.enqueue(s)
	}
	l.warming = false
}

// startOne lets go of the lock while it works.
func (p *pool) startOne(s *stock) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s.cancel = cancel
	s.settings.module.retain() // a module closes its stocks before it lets go of its code
	p.mu.Unlock()
	in, err := s.settings.start(ctx)
	_ = s.settings.module.release() // nobody is waiting to hear of it
	p.mu.Lock()
	s.cancel = nil
	if err != nil { // the next sequence meets the same error, and reports it
		s.wanted = 0
		return
	}
	evicted := p.add(s, in)
	p.mu.Unlock()
	discard(evicted)
	p.mu.Lock()
}

func discard(instances []*instance) {
	for _, in := range instances {
		_ = in.close() // it has no files, so nothing can fail
	}
}
