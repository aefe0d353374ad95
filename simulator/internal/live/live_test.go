package live

import (
	"errors"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

func TestStopRunsEveryCleanupOnceInReverseOrder(t *testing.T) {
	errStuck := errors.New("stuck")
	var stopped []string
	c := &Cluster{}
	c.onStop(func() { stopped = append(stopped, "first") })
	c.cleanups = append(c.cleanups, func() error { return errStuck })
	c.onStop(func() { stopped = append(stopped, "last") })

	testcheck.Is(t, "the first Stop", errStuck, c.Stop())
	testcheck.NoError(t, c.Stop())
	testcheck.Equal(t, "cleanups", []string{"last", "first"}, stopped)
}

func TestAutoscalerName(t *testing.T) {
	for name, tc := range map[string]struct {
		config Config
		want   string
	}{
		"no executable":          {Config{}, report.Builtin},
		"an executable":          {Config{Autoscaler: "ca"}, report.ExternalGRPC},
		"a compiled-in provider": {Config{Autoscaler: "ca", CompiledIn: true}, report.CompiledIn},
	} {
		t.Run(name, func(t *testing.T) {
			c := &Cluster{Config: tc.config}
			testcheck.Equal(t, "autoscaler", tc.want, c.autoscalerName())
		})
	}
}
