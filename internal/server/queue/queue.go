// Package queue limits how much work runs at once. Work starts in the order of its arrival, and stops waiting when
// its context ends.
package queue

import (
	"context"
	"sync"
)

// A Queue lets as many in at once as it has capacity. Make one with make.
type Queue chan struct{}

// Enter waits for a place, which Leave gives back. It returns the cause of ctx if that ends first.
func (q Queue) Enter(ctx context.Context) error {
	select {
	case q <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Leave must follow an Enter that succeeded.
func (q Queue) Leave() { <-q }

// Run calls work between Enter and Leave.
func (q Queue) Run(ctx context.Context, work func() error) error {
	if err := q.Enter(ctx); err != nil {
		return err
	}
	defer q.Leave()
	return work()
}

// Keyed runs one function at a time for each key. A key has a queue only while that is in use. The zero value is ready.
type Keyed[Key comparable] struct {
	mu     sync.Mutex
	queues map[Key]*countedQueue
}

type countedQueue struct {
	Queue
	length int // includes the function that runs
}

// Run is [Queue.Run] on the key's queue.
func (k *Keyed[Key]) Run(ctx context.Context, key Key, work func() error) error {
	q := k.join(key)
	defer k.leave(key)
	return q.Run(ctx, work)
}

// Len counts the functions that run or wait.
func (k *Keyed[Key]) Len() (length int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, q := range k.queues {
		length += q.length
	}
	return length
}

func (k *Keyed[Key]) join(key Key) Queue {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.queues == nil {
		k.queues = map[Key]*countedQueue{}
	}
	if k.queues[key] == nil {
		k.queues[key] = &countedQueue{Queue: make(Queue, 1)}
	}
	k.queues[key].length++
	return k.queues[key].Queue
}

func (k *Keyed[Key]) leave(key Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.queues[key].length--
	if k.queues[key].length == 0 {
		delete(k.queues, key)
	}
}
