package tenancy

import (
	"context"
	"sync"
)

// A workQueue runs as many functions at once as it has capacity, in the order of their arrival.
type workQueue chan struct{}

func (q workQueue) enter(ctx context.Context) error {
	select {
	case q <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q workQueue) leave() { <-q }

func (q workQueue) run(ctx context.Context, work func() error) error {
	if err := q.enter(ctx); err != nil {
		return err
	}
	defer q.leave()
	return work()
}

// A keyedQueue runs one function at a time for each key. The zero value is ready.
type keyedQueue struct {
	running sync.Map // by key, a channel that is closed when the function has returned
}

func (q *keyedQueue) run(ctx context.Context, key cacheKey, work func() error) error {
	done := make(chan struct{})
	for {
		earlier, isBusy := q.running.LoadOrStore(key, done)
		if !isBusy {
			break
		}
		select {
		case <-earlier.(chan struct{}):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer close(done)
	defer q.running.Delete(key)
	return work()
}
