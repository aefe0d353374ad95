package autoscaler

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/caoptions"
)

// Settings holds the values of the cluster-autoscaler flags that the loop implements. ParseFlags shows which flag sets
// each field.
type Settings struct {
	ScanInterval, UnneededTime, DelayAfterAdd, ProvisionTime time.Duration
	InitialBackoff, MaxBackoff, RecheckTime                  time.Duration
	Threshold, GPUThreshold                                  float64
	ScaleDown, EnforceMinSize                                bool
	// WaitsForMorePods is set if a scale-up is delayed while the pending pods are very new. See newPodAge.
	WaitsForMorePods bool
	// Options holds the flags that the guard reads too.
	Options *caoptions.Options
	// Flags holds the default flags that were not overridden, and then the given ones.
	Flags []string
}

// timers holds the flags that a run gives either autoscaler by default, with their short and their stock values.
var timers = []struct{ name, short, stock string }{
	{"scan-interval", "1s", "10s"},
	{"scale-down-unneeded-time", "10s", "10m"},
	{"scale-down-delay-after-add", "10s", "10m"},
	{"unremovable-node-recheck-timeout", "2s", "5m"},
	{"max-node-provision-time", "15m", "15m"},
	{"initial-node-group-backoff-duration", "5s", "5m"},
	{"max-node-group-backoff-duration", "20s", "30m"},
	// This is no timer: a run starts with no node, so nothing else would bring a group to its minSize.
	{"enforce-node-group-min-size", "true", "true"},
}

// withDefaultTimers returns the flags, preceded by the short or stock value of each timer that they do not set.
func withDefaultTimers(stock bool, flags []string) (all []string) {
	given := sets.New[string]()
	for _, flag := range flags {
		name, _ := splitFlag(flag)
		given.Insert(name)
	}
	for _, timer := range timers {
		value := timer.short
		if stock {
			value = timer.stock
		}
		if !given.Has(timer.name) {
			all = append(all, "--"+timer.name+"="+value)
		}
	}
	return append(all, flags...)
}

// splitFlag splits --name=value. A flag with no value is true.
func splitFlag(flag string) (name, value string) {
	name, value, hasValue := strings.Cut(strings.TrimLeft(flag, "-"), "=")
	if !hasValue {
		value = "true"
	}
	// cluster-autoscaler accepts _ for - in a flag's name.
	return strings.ReplaceAll(name, "_", "-"), value
}

// ParseFlags parses cluster-autoscaler flags, with the short or stock timers as defaults. It also returns the flags
// that the loop does not implement.
func ParseFlags(stockTimers bool, flags []string) (s Settings, ignored []string, err error) {
	set := pflag.NewFlagSet("autoscaler", pflag.ContinueOnError)
	set.DurationVar(&s.ScanInterval, "scan-interval", 0, "")
	set.DurationVar(&s.UnneededTime, "scale-down-unneeded-time", 0, "")
	set.DurationVar(&s.DelayAfterAdd, "scale-down-delay-after-add", 0, "")
	set.DurationVar(&s.RecheckTime, "unremovable-node-recheck-timeout", 0, "")
	set.DurationVar(&s.ProvisionTime, "max-node-provision-time", 0, "")
	set.DurationVar(&s.InitialBackoff, "initial-node-group-backoff-duration", 0, "")
	set.DurationVar(&s.MaxBackoff, "max-node-group-backoff-duration", 0, "")
	set.Float64Var(&s.Threshold, "scale-down-utilization-threshold", 0.5, "")
	set.Float64Var(&s.GPUThreshold, "scale-down-gpu-utilization-threshold", 0.5, "")
	set.BoolVar(&s.ScaleDown, "scale-down-enabled", true, "")
	set.BoolVar(&s.EnforceMinSize, "enforce-node-group-min-size", false, "")
	s.Options, err = caoptions.Parse(flags)
	if err != nil {
		return s, nil, err
	}
	// The loop implements these through s.Options.
	inOptions := sets.New(
		"expendable-pods-priority-cutoff", "new-pod-scale-up-delay", "bypassed-scheduler-names", "force-ds",
		"startup-taint", "startup-taint-prefix", "ignore-taint", "status-taint", "allowed-scheduler-names",
	)
	s.Flags = withDefaultTimers(stockTimers, flags)
	s.WaitsForMorePods = stockTimers
	for _, flag := range s.Flags {
		name, value := splitFlag(flag)
		if name == "bypassed-scheduler-names" {
			s.WaitsForMorePods = value == ""
		}
		if inOptions.Has(name) {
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
