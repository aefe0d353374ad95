package loop

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/caoptions"
)

// Settings are the cluster-autoscaler flags that the loop follows.
type Settings struct {
	ScanInterval, UnneededTime, DelayAfterAdd, ProvisionTime time.Duration
	Threshold, GPUThreshold                                  float64
	ScaleDown, EnforceMinSize                                bool
	// Options are those that the guard follows too.
	Options *caoptions.Options
}

// DefaultFlags are the short timers of a simulated run, for either autoscaler.
func DefaultFlags() []string {
	return []string{
		"--scan-interval=1s", "--scale-down-unneeded-time=10s", "--scale-down-delay-after-add=10s",
		"--max-node-provision-time=15m", "--enforce-node-group-min-size=true",
	}
}

// ParseFlags reads a scenario's flags over the defaults, and returns those that
// mean nothing to the loop.
func ParseFlags(flags []string) (s Settings, ignored []string, err error) {
	set := pflag.NewFlagSet("autoscaler", pflag.ContinueOnError)
	set.DurationVar(&s.ScanInterval, "scan-interval", 0, "")
	set.DurationVar(&s.UnneededTime, "scale-down-unneeded-time", 0, "")
	set.DurationVar(&s.DelayAfterAdd, "scale-down-delay-after-add", 0, "")
	set.DurationVar(&s.ProvisionTime, "max-node-provision-time", 0, "")
	set.Float64Var(&s.Threshold, "scale-down-utilization-threshold", 0.5, "")
	set.Float64Var(&s.GPUThreshold, "scale-down-gpu-utilization-threshold", 0.5, "")
	set.BoolVar(&s.ScaleDown, "scale-down-enabled", true, "")
	set.BoolVar(&s.EnforceMinSize, "enforce-node-group-min-size", false, "")
	if s.Options, err = caoptions.Parse(flags); err != nil {
		return s, nil, err
	}
	followed := sets.New(
		"expendable-pods-priority-cutoff", "new-pod-scale-up-delay", "bypassed-scheduler-names", "force-ds",
		"startup-taint", "startup-taint-prefix", "ignore-taint", "status-taint",
	)
	for _, flag := range append(DefaultFlags(), flags...) {
		name, value, hasValue := strings.Cut(strings.TrimLeft(flag, "-"), "=")
		if !hasValue {
			value = "true"
		}
		if followed.Has(name) {
			continue
		}
		if set.Lookup(name) == nil {
			ignored = append(ignored, flag)
		} else if err := set.Set(name, value); err != nil {
			return s, nil, err
		}
	}
	if s.ScanInterval < 10*time.Millisecond {
		return s, nil, fmt.Errorf("--scan-interval=%s is below 10ms", s.ScanInterval)
	}
	return s, ignored, nil
}
