package store

import (
	"context"
	"sync"
)

// A queue runs as many functions at once as it has capacity, in the order of their arrival.
type queue chan struct{}

// run returns the cause of ctx if that ends before work starts.
func (q queue) run(ctx context.Context, work func() error) error {
	select {
	case q <- struct{}{}:
		defer func() { <-q }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// ownerQueues run one function at a time for each owner. An owner has a queue only while it uses one.
type ownerQueues struct {
	mu     sync.Mutex
	queues map[string]*ownerQueue
}

type ownerQueue struct {
	queue
	length int // includes the function that runs
}

func (o *ownerQueues) run(ctx context.Context, owner string, work func() error) error {
	q := o.join(owner)
	defer o.leave(owner)
	return q.run(ctx, work)
}

func (o *ownerQueues) join(owner string) queue {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queues[owner] == nil {
		o.queues[owner] = &ownerQueue{queue: make(queue, 1)}
	}
	o.queues[owner].length++
	return o.queues[owner].queue
}

func (o *ownerQueues) leave(owner string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queues[owner].length--
	if o.queues[owner].length == 0 {
		delete(o.queues, owner)
	}
}
