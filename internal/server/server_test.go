package server

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestOnlyAServingLeaderIsReady(t *testing.T) {
	for name, c := range map[string]struct {
		serving, leading bool
		wantStatus       int
		wantBody         string
	}{
		"the leader":                 {true, true, http.StatusOK, "ok\n"},
		"a standby":                  {true, false, http.StatusServiceUnavailable, "not the leader\n"},
		"a leader that is starting":  {false, true, http.StatusServiceUnavailable, "not serving\n"},
		"a standby that is starting": {false, false, http.StatusServiceUnavailable, "not serving\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Server{leading: func() bool { return c.leading }}
			s.serving.Store(c.serving)
			response := httptest.NewRecorder()
			s.handleReadyz(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/readyz", nil))
			testcheck.Equal(t, "the status", c.wantStatus, response.Code)
			testcheck.Equal(t, "the body", c.wantBody, response.Body.String())
		})
	}
}

func TestWaitStopsThePartsInReverseOrder(t *testing.T) {
	for name, c := range map[string]struct{ failure error }{
		"the context ends": {nil},
		"a listener fails": {errors.New("the listener failed")},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Server{failed: make(chan error, 1)}
			s.serving.Store(true)
			var stopped []string
			for _, part := range []string{"lease", "provider", "gRPC"} {
				s.stops = append(s.stops, func() {
					testcheck.Equal(t, "serving while stopping "+part, false, s.serving.Load())
					stopped = append(stopped, part)
				})
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if c.failure == nil {
				cancel()
			} else {
				s.failed <- c.failure
			}
			testcheck.Is(t, "Wait", c.failure, s.Wait(ctx))
			testcheck.Equal(t, "the order", []string{"gRPC", "provider", "lease"}, stopped)
		})
	}
}
