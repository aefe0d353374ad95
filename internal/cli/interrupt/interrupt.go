// Package interrupt lets a command stop promptly, even in work that does not watch its context.
package interrupt

import (
	"context"
	"errors"
	"time"
)

// ErrInterrupted is returned for work that was given up.
var ErrInterrupted = errors.New("interrupted")

// Run returns the result of work or, if that has not come a grace period after ctx has ended,
// ErrInterrupted. The work then goes on in the background, so it must not write files that are to stay.
func Run[T any](ctx context.Context, grace time.Duration, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := work()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
	}
	select {
	case r := <-done:
		return r.value, r.err
	case <-time.After(grace):
		return *new(T), ErrInterrupted
	}
}
