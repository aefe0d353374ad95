package interrupt

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestWorkIsAbandonedOnlyAfterTheGracePeriod(t *testing.T) {
	for lasts, want := range map[time.Duration]error{time.Minute: nil, 61500 * time.Millisecond: ErrInterrupted} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 59500*time.Millisecond)
			defer cancel()
			_, err := Run(ctx, time.Second, func() (bool, error) {
				time.Sleep(lasts)
				return true, nil
			})
			testcheck.Is(t, lasts.String(), want, err)
			time.Sleep(lasts)
		})
	}
}
