package autoscaler

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/resources"
)

// Settings holds the values of the cluster-autoscaler flags that the loop implements. ParseFlags shows which flag sets
// each field.
type Settings struct {
	ScanInterval, UnneededTime, DelayAfterAdd, ProvisionTime time.Duration
	InitialBackoff, MaxBackoff, RecheckTime                  time.Duration
	Threshold, GPUThreshold                                  float64
	ScaleDown, EnforceMinSize                                bool
	// These say which pods keep a node. SystemPodTime is for how long one in kube-system does.
	KeepsCustomControllerPods, KeepsLocalStorage, KeepsSystemPods bool
	SystemPodTime                                                 time.Duration
	IgnoresDaemonSetUse                                           bool
	// MaxDeletions nodes are removed at a time, of which MaxDrains may have pods. Each is tainted DelayAfterTaint
	// before.
	MaxDeletions, MaxDrains int
	DelayAfterTaint         time.Duration
	MaxNodesPerScaleUp      int
	// Expanders names the expanders, in the order in which they are asked.
	Expanders []string
	// WaitsForMorePods is set if a scale-up is delayed while the pending pods are very new. See newPodAge.
	WaitsForMorePods bool
	// Options holds the flags that the guard reads too.
	Options *caoptions.Options
	// Flags holds the default flags that were not overridden, and then the given ones.
	Flags []string

	// No flag sets the rest. Prices and Priorities are for the expanders of those names.
	Prices     resources.Prices
	Priorities Priorities
	// Seed picks one of the outcomes where the real programs break a tie at random. With 0, the first node or group
	// wins.
	Seed uint64
}

// hash returns a number that depends only on the seed and a text.
func (s *Settings) hash(text string) uint32 {
	digest := sha256.Sum256(fmt.Append(nil, s.Seed, " ", text))
	return binary.BigEndian.Uint32(digest[:])
}

// rankOf returns a name's place in the order in which the seed breaks ties. Without a seed, all names have the same.
func (s *Settings) rankOf(name string) uint32 {
	if s.Seed == 0 {
		return 0
	}
	return s.hash(name)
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
	{"node-delete-delay-after-taint", "1s", "5s"},
	{"max-scale-down-parallelism", "100", "10"},
	{"max-drain-parallelism", "10", "1"},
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

// flagSet binds the flags that the loop reads itself to the fields of s, apart from --expander.
func (s *Settings) flagSet() *pflag.FlagSet {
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
	set.BoolVar(&s.KeepsCustomControllerPods, "skip-nodes-with-custom-controller-pods", true, "")
	set.BoolVar(&s.KeepsLocalStorage, "skip-nodes-with-local-storage", true, "")
	set.BoolVar(&s.KeepsSystemPods, "skip-nodes-with-system-pods", true, "")
	set.DurationVar(&s.SystemPodTime, "blocking-system-pod-distruption-timeout",
		time.Hour, "") // The misspelling is cluster-autoscaler's.
	set.BoolVar(&s.IgnoresDaemonSetUse, "ignore-daemonsets-utilization", false, "")
	set.IntVar(&s.MaxDeletions, "max-scale-down-parallelism", 0, "")
	set.IntVar(&s.MaxDrains, "max-drain-parallelism", 0, "")
	set.DurationVar(&s.DelayAfterTaint, "node-delete-delay-after-taint", 0, "")
	set.IntVar(&s.MaxNodesPerScaleUp, "max-nodes-per-scaleup", 1000, "")
	return set
}

// Implements reports whether the loop reads a flag itself, and not through Options.
func Implements(flag caoptions.Setting) bool {
	if flag.Name == "expander" {
		names, err := parseExpanders(flag.Value)
		return names != nil || err != nil
	}
	return new(Settings).flagSet().Lookup(flag.Name) != nil
}

// ParseFlags parses cluster-autoscaler flags, with the short or stock timers as defaults. It also returns the flags
// that the loop does not implement.
func ParseFlags(stockTimers bool, flags []string) (s Settings, ignored []string, err error) {
	set := s.flagSet()
	s.Options, err = caoptions.Parse(flags)
	if err != nil {
		return s, nil, err
	}
	// Of the flags that the guard reads, the loop lacks those for requests that are not pods.
	inOptions := sets.New(caoptions.Names()...).
		Delete("enable-provisioning-requests", "capacity-buffer-pod-injection-enabled")
	s.Expanders = []string{"least-waste"}
	s.Flags = withDefaultTimers(stockTimers, flags)
	s.WaitsForMorePods = stockTimers
	for _, flag := range s.Flags {
		name, value := splitFlag(flag)
		if name == "bypassed-scheduler-names" {
			s.WaitsForMorePods = value == ""
		}
		switch {
		case inOptions.Has(name):
		case !Implements(caoptions.Setting{Name: name, Value: value}):
			ignored = append(ignored, flag)
		case name == "expander":
			s.Expanders, err = parseExpanders(value)
		default:
			err = set.Set(name, value)
		}
		if err != nil {
			return s, nil, err
		}
	}
	if s.MaxNodesPerScaleUp <= 0 {
		s.MaxNodesPerScaleUp = math.MaxInt
	}
	if s.ScanInterval < 10*time.Millisecond {
		return s, nil, fmt.Errorf("--scan-interval=%s is below 10ms", s.ScanInterval)
	}
	return s, ignored, nil
}
