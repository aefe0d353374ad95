// Package scenario reads and validates a scenario, with every file that it names, before anything is started.
package scenario

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/simulator/internal/report"
)

// File is a scenario as it is written: ordinary manifests on a timeline.
type File struct {
	APIVersion string `json:"apiVersion" jsonschema:"enum=quotamark/v1"`
	Kind       string `json:"kind" jsonschema:"enum=Scenario"`
	// Description is printed before the run.
	Description string `json:"description,omitempty"`
	// Config is the configuration file. Like all paths, it is relative to the scenario.
	Config string `json:"config"`
	// AutoscalerFlags are passed to the autoscaler. The built-in loop reports those that it ignores.
	AutoscalerFlags []string `json:"autoscalerFlags,omitempty"`
	// SchedulerConfig is a file with a KubeSchedulerConfiguration, bare or in a ConfigMap.
	SchedulerConfig string `json:"schedulerConfig,omitempty"`
	// TolerateOwnTenant gives a tenant's pods the toleration for its nodes. The default is true.
	TolerateOwnTenant *bool `json:"tolerateOwnTenant,omitempty"`
	// ClusterQuotaAdmission set to false simulates a platform whose quota webhook is down.
	ClusterQuotaAdmission *bool `json:"clusterQuotaAdmission,omitempty"`
	// Vars holds the defaults for --var.
	Vars map[string]string `json:"vars,omitempty"`
	// RunTime is how long a Job's pod runs. If it is not set, the pod runs until it is deleted.
	RunTime *metav1.Duration `json:"runTime,omitempty"`
	// Timers selects the autoscaler's timers: stock is cluster-autoscaler's defaults, and short is a few seconds. The
	// default is stock in a scenario with a replay, and short otherwise.
	Timers string `json:"timers,omitempty" jsonschema:"enum=short,enum=stock"`
	// Steps are run in order, up to the first that fails.
	Steps []Step `json:"steps"`
	// Window counts just the costs of a part of the run, and the jobs that are submitted in it.
	Window *Window `json:"window,omitempty"`
	// Goals are upper bounds on the results, which are checked at the end of the run.
	Goals []Goal `json:"goals,omitempty"`
}

// TimersInUse returns Timers, or its default. That is stock with a replay, because a trace stands for a real cluster,
// whose idle nodes linger.
func (f *File) TimersInUse() string {
	if slices.ContainsFunc(f.Steps, func(step Step) bool { return step.Replay != nil }) {
		return cmp.Or(f.Timers, "stock")
	}
	return cmp.Or(f.Timers, "short")
}

// HasStockTimers reports whether the autoscaler runs with cluster-autoscaler's default timers.
func (f *File) HasStockTimers() bool { return f.TimersInUse() == "stock" }

// Window is a part of a run. Its times count from the start of the first step.
type Window struct {
	From metav1.Duration `json:"from,omitzero"`
	// To is the end of the run by default.
	To *metav1.Duration `json:"to,omitempty"`
}

// Seconds returns the window as a report has it, or nil if w is nil.
func (w *Window) Seconds() *report.Window {
	if w == nil {
		return nil
	}
	window := &report.Window{From: w.From.Seconds()}
	if w.To != nil {
		window.To = w.To.Seconds()
	}
	return window
}

// Goal sets upper bounds on one tenant's results, or on the whole run's.
type Goal struct {
	// Tenant is a namespace, a cluster quota or a ClusterQueue. If it is not set, the goal is for the whole run.
	Tenant string `json:"tenant,omitempty"`
	// P95Wait bounds the 95th percentile of the jobs' waiting times. A job that never started fails it.
	P95Wait *metav1.Duration `json:"p95Wait,omitempty"`
	// MeanWait bounds the mean of the jobs' waiting times. A job that never started fails it.
	MeanWait *metav1.Duration `json:"meanWait,omitempty"`
	// MaxWait bounds the longest waiting time of a job. A job that never started fails it.
	MaxWait *metav1.Duration `json:"maxWait,omitempty"`
	// Cost bounds the cost, in the currency of the groups' prices.
	Cost *float64 `json:"cost,omitempty" jsonschema:"minimum=0"`
	// Refusals bounds the number of scale-ups that the guard refused.
	Refusals *int `json:"refusals,omitempty" jsonschema:"minimum=0"`
	// P95PodWait bounds the 95th percentile of the time from a pod's creation until it runs.
	P95PodWait *metav1.Duration `json:"p95PodWait,omitempty"`
	// P95ScaleUp bounds the 95th percentile of the time from a pod's Unschedulable condition to the grant of its node.
	P95ScaleUp *metav1.Duration `json:"p95ScaleUp,omitempty"`
	// P99Loop bounds the 99th percentile of the duration of a real autoscaler's loop. It takes no tenant.
	P99Loop *metav1.Duration `json:"p99Loop,omitempty"`
	// AutoscalerMemory bounds the peak resident memory of a real autoscaler. It takes no tenant.
	AutoscalerMemory *resource.Quantity `json:"autoscalerMemory,omitempty"`
}

// Step has exactly one action: apply, delete, replay, wait, waitFor, scale, stockOut, preempt, interrupt or expect.
type Step struct {
	// Name is printed when the step starts.
	Name string `json:"name,omitempty"`
	// Apply lists files or directories of manifests, whose objects are created or updated.
	Apply []string `json:"apply,omitempty"`
	// Delete lists files or directories of manifests, whose objects are deleted.
	Delete []string `json:"delete,omitempty"`
	Replay *Replay  `json:"replay,omitempty"`
	// Wait is how long to let the cluster run.
	Wait   *metav1.Duration `json:"wait,omitempty"`
	Scale  *Scale           `json:"scale,omitempty"`
	Expect *Expect          `json:"expect,omitempty"`
	// WaitFor waits until each job has ended or can never start.
	WaitFor   string     `json:"waitFor,omitempty" jsonschema:"enum=jobs"`
	StockOut  *StockOut  `json:"stockOut,omitempty"`
	Preempt   *Preempt   `json:"preempt,omitempty"`
	Interrupt *Interrupt `json:"interrupt,omitempty"`

	// At delays the step until this long after the first step began.
	At *metav1.Duration `json:"at,omitempty"`
	// In applies or deletes the files once in each namespace, overriding theirs.
	In []string `json:"in,omitempty"`
	// Vars gives values for ${NAME} in this step's files, and overrides all other variables.
	Vars map[string]string `json:"vars,omitempty"`
	// Repeat applies or deletes the files this many times, with ${INDEX} from 0.
	Repeat *int `json:"repeat,omitempty" jsonschema:"minimum=0"`
	// Every is the interval between the repetitions. The next step starts after the first of them.
	Every *metav1.Duration `json:"every,omitempty"`
	// Within is how long an expectation or waitFor may take. An expectation's default is 60s.
	Within *metav1.Duration `json:"within,omitempty"`
	// For is how long an expectation must stay true, once it has come true.
	For *metav1.Duration `json:"for,omitempty"`
}

// Replay submits the jobs of a trace, each at its time. The next step starts at once.
type Replay struct {
	// Trace is a table such as a CSV file, an SWF log, or the output of sacct or of kubectl get jobs -A -o yaml.
	Trace string `json:"trace"`
	// Columns maps a standard column's name to the heading that it has in the file.
	Columns map[string]string `json:"columns,omitempty"`
	// Units maps a column to the unit of its plain numbers. The defaults are s, cores and bytes.
	Units map[string]string `json:"units,omitempty"`
	// Totals says that cpu, memory and gpus are the whole job's, and not each pod's.
	Totals bool `json:"totals,omitempty"`
	// Queue is a Kueue LocalQueue in each tenant's namespace. Without one, only ResourceQuotas hold the jobs back.
	Queue string `json:"queue,omitempty"`
	// Template is a file with a Pod, whose selectors, tolerations and labels the jobs' pods get.
	Template string `json:"template,omitempty"`
	// Gang makes each job take its quota and its nodes all at once or not at all. The default is true. With false, its
	// pods are admitted and scheduled one by one.
	Gang *bool `json:"gang,omitempty"`
	// Checkpoint is the interval at which a job saves its work. Without it, a job that is evicted starts from zero.
	Checkpoint *metav1.Duration `json:"checkpoint,omitempty"`
	// Scale multiplies the load, by copying or dropping jobs at random. With 1.3, there is 30% more.
	Scale *float64 `json:"scale,omitempty" jsonschema:"exclusiveMinimum=0"`
}

// Scale resizes a group as cluster-autoscaler would, through the guard.
type Scale struct {
	Group string `json:"group"`
	To    *int   `json:"to" jsonschema:"minimum=0"`
}

// StockOut makes a group's new nodes fail as out of resources, for a time. The next step starts at once.
type StockOut struct {
	Group string          `json:"group"`
	For   metav1.Duration `json:"for"`
}

// Preempt deletes a group's busiest nodes, with their pods.
type Preempt struct {
	Group string `json:"group"`
	Nodes int    `json:"nodes" jsonschema:"minimum=1"`
}

// Interrupt takes a group's nodes away at random for the rest of the run, as a spot market does. The next step starts
// at once.
type Interrupt struct {
	Group string `json:"group"`
	// MeanLifetime is how long a node lasts on average.
	MeanLifetime metav1.Duration `json:"meanLifetime"`
}

// Expect is a state of the cluster to wait for.
type Expect struct {
	// Group is the group whose Ready nodes are counted. If it is not set, all groups' nodes are.
	Group string `json:"group,omitempty"`
	Nodes *Count `json:"nodes,omitempty"`
	// Namespace is the namespace whose pods are counted. If it is not set, all pods are.
	Namespace string `json:"namespace,omitempty"`
	Running   *Count `json:"running,omitempty"`
	Pending   *Count `json:"pending,omitempty"`
	// Succeeded counts the pods that have finished so far, deleted ones too.
	Succeeded *Count `json:"succeeded,omitempty"`
}

// Count is a number, or a range with either end left open.
type Count struct {
	Min int
	Max *int
}

// UnmarshalJSON reads 2 or {"min": 1, "max": 2}.
func (c *Count) UnmarshalJSON(data []byte) error {
	var bounds struct{ Min, Max json.Number }
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	var err error
	if bytes.HasPrefix(data, []byte("{")) {
		err = decoder.Decode(&bounds)
	} else {
		err = decoder.Decode(&bounds.Min)
		bounds.Max = bounds.Min
	}
	low, minErr := strconv.ParseUint(cmp.Or(string(bounds.Min), "0"), 10, 31)
	high, maxErr := strconv.ParseUint(cmp.Or(string(bounds.Max), "0"), 10, 31)
	if errors.Join(err, minErr, maxErr) != nil || bounds.Min+bounds.Max == "" {
		return fmt.Errorf("want a whole number or {min: 1, max: 2}, got %s", data)
	}
	c.Min = int(low)
	if bounds.Max != "" {
		c.Max = new(int(high))
		if high < low {
			return fmt.Errorf("min %d is above max %d", low, high)
		}
	}
	return nil
}

// Holds reports whether n is in the range.
func (c *Count) Holds(n int) bool { return n >= c.Min && (c.Max == nil || n <= *c.Max) }

func (c *Count) String() string {
	switch {
	case c.Max == nil:
		return fmt.Sprintf("at least %d", c.Min)
	case *c.Max == c.Min:
		return strconv.Itoa(c.Min)
	default:
		return fmt.Sprintf("%d to %d", c.Min, *c.Max)
	}
}
