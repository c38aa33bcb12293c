// Package preempt lets the caller of a long computation stop it, pause it or bound its memory, between its steps.
package preempt

import "context"

type (
	pauseKey  struct{}
	memoryKey struct{}
)

// With returns a context in which [Check] calls pause. An error from pause ends the computation.
func With(ctx context.Context, pause func() error) context.Context {
	return context.WithValue(ctx, pauseKey{}, pause)
}

// Check returns an error if the computation must stop. It may block, so call it with no lock held, and on the
// goroutine that was given the context.
func Check(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if pause, ok := ctx.Value(pauseKey{}).(func() error); ok {
		return pause()
	}
	return nil
}

// WithMemory returns a context in which [Use] calls count. An error from count ends the computation.
func WithMemory(ctx context.Context, count func(bytes int64) error) context.Context {
	return context.WithValue(ctx, memoryKey{}, count)
}

// Use reports that the computation has taken more memory, and returns an error if it may not.
func Use(ctx context.Context, bytes int64) error {
	if count, ok := ctx.Value(memoryKey{}).(func(int64) error); ok {
		return count(bytes)
	}
	return nil
}
