// Package preempt lets the caller of a long computation stop it, or pause it, between its steps.
package preempt

import "context"

type pauseKey struct{}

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
