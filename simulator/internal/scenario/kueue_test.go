package scenario

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func TestWhichKueueConfigurationAScenarioHas(t *testing.T) {
	const config = "apiVersion: quotamark/v1\nkind: Config\nnodeGroups: [{name: pool, maxSize: 1}]\n"
	const kueueFile = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nwaitForPodsReady:\n  timeout: "
	for name, c := range map[string]struct {
		config, steps, wantError string
		want                     time.Duration
	}{
		"the default":    {steps: "{wait: 1s}", want: 30 * time.Minute},
		"kueueConfig":    {config: "kueueConfig: one.yaml", steps: "{wait: 1s}", want: time.Minute},
		"a later step's": {config: "kueueConfig: one.yaml", steps: "{wait: 1s}, {apply: [two.yaml]}", want: time.Hour},
		"the same twice": {steps: "{apply: [two.yaml]}, {apply: [two.yaml]}", want: time.Hour},
		"two different":  {steps: "{apply: [one.yaml]}, {apply: [two.yaml]}", wantError: "given twice"},
		"a missing file": {config: "kueueConfig: gone.yaml", steps: "{wait: 1s}", wantError: "kueueConfig: "},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testfiles.Write(t, map[string]string{
				"scenario.yaml": "apiVersion: quotamark/v1\nkind: Scenario\nconfig: c.yaml\nsteps: [" + c.steps + "]",
				"c.yaml":        config + c.config,
				"one.yaml":      kueueFile + "1m",
				"two.yaml":      kueueFile + "1h",
			})
			s, err := Load(filepath.Join(dir, "scenario.yaml"), nil)
			if c.wantError != "" {
				testfiles.WantError(t, err, c.wantError)
				return
			}
			testcheck.NoError(t, err)
			testcheck.Equal(t, "the timeout", c.want, s.Kueue.WaitForPodsReady.Timeout)
		})
	}
}
