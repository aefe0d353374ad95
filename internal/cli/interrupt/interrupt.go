// Package interrupt lets a command stop promptly, even in work that does not watch its context.
package interrupt

import (
	"context"
	"errors"
	"time"
)

// ErrInterrupted is returned for work that was abandoned because its context ended.
var ErrInterrupted = errors.New("interrupted")

// Run calls work in a goroutine and returns its result. If ctx ends and work does not finish within the grace period,
// Run returns ErrInterrupted. The work then continues in the background, so it must not write files that the user
// keeps.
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
		var zero T
		return zero, ErrInterrupted
	}
}
