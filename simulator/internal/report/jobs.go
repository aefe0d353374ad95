package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/quotaguard"
)

// Jobs sums up workloads that end. The waits are those of the jobs that started. A job's wait is all the time
// between its submission and its end in which it does not run.
type Jobs struct {
	Submitted    int     `json:"submitted"`
	Finished     int     `json:"finished"`
	NeverStarted int     `json:"neverStarted"`
	MeanWait     float64 `json:"meanWaitSeconds"`
	MedianWait   float64 `json:"medianWaitSeconds"`
	P95Wait      float64 `json:"p95WaitSeconds"`
	MaxWait      float64 `json:"maxWaitSeconds"`
	// Restarts counts the evictions after which a job had to start again, and LostGPUHours the work that evictions
	// undid.
	Restarts     int     `json:"restarts"`
	LostGPUHours float64 `json:"lostGpuHours"`
	// Stalled counts the jobs that were evicted, and still waited to run again when the run ended.
	Stalled int `json:"stalled,omitempty"`
}

// JobsOf returns the statistics of some jobs. waits holds the wait of each job that started, in seconds.
func JobsOf(submitted, finished int, waits []float64) Jobs {
	ranks := WaitsOf(waits)
	return Jobs{
		Submitted: submitted, Finished: finished, NeverStarted: submitted - len(waits),
		MeanWait: Round(Total(waits) / float64(max(len(waits), 1))), MedianWait: ranks.Median, P95Wait: ranks.P95,
		MaxWait: ranks.Max,
	}
}

// Total adds numbers up in sorted order, so that the result does not depend on their order.
func Total(values []float64) (sum float64) {
	for _, value := range slices.Sorted(slices.Values(values)) {
		sum += value
	}
	return sum
}

// WasInterrupted reports whether an eviction has restarted any job, or has undone any work.
func (j Jobs) WasInterrupted() bool { return j.Restarts > 0 || j.LostGPUHours > 0 }

// Started returns how many jobs have started.
func (j Jobs) Started() int { return j.Submitted - j.NeverStarted }

// JobWait is how long one job waited, and why.
type JobWait struct {
	Namespace string `json:"namespace"`
	// Job is its kind and name, and At when it was submitted.
	Job     string  `json:"job"`
	At      float64 `json:"at"`
	Seconds float64 `json:"waitSeconds"`
	Started bool    `json:"started"`
	// Restarts counts the evictions after which it had to start again.
	Restarts int `json:"restarts,omitempty"`
	// Reason is why it waited. It is empty for a wait that fell between two samples.
	Reason quotaguard.Reason `json:"reason,omitempty"`
	Detail string            `json:"detail,omitempty"`
}

// Why returns the reason, followed by its detail if it has one.
func (w JobWait) Why() string { return strings.TrimSuffix(fmt.Sprint(w.Reason, ": ", w.Detail), ": ") }

func (w JobWait) String() string {
	outcome := "never started"
	if w.Started {
		outcome = "waited " + Duration(w.Seconds)
	}
	if w.Restarts > 0 {
		outcome += ", with " + display.Plural(w.Restarts, "restart")
	}
	return strings.TrimSuffix(fmt.Sprintf("%s in %s %s: %s", w.Job, w.Namespace, outcome, w.Why()), ": ")
}

// Goal is one bound of a scenario's goals, and whether the run kept to it.
type Goal struct {
	Tenant string `json:"tenant,omitempty"`
	// Name is the bound's field in the scenario. Times are in seconds, and memory is in bytes.
	Name  string  `json:"name"`
	Limit float64 `json:"limit"`
	// Actual is nil if the figure was not measured.
	Actual *float64 `json:"actual,omitempty"`
	Met    bool     `json:"met"`
	// Why explains a goal that is missed regardless of Actual. It is otherwise empty.
	Why string `json:"why,omitempty"`
}

// Bound describes the goal, such as "cost of team-a at most 100.00".
func (g Goal) Bound() string {
	if g.Tenant == "" {
		return fmt.Sprintf("%s at most %s", g.Name, g.format(g.Limit))
	}
	return fmt.Sprintf("%s of %s at most %s", g.Name, g.Tenant, g.format(g.Limit))
}

func (g Goal) String() string {
	outcome := "missed"
	if g.Met {
		outcome = "met"
	}
	return fmt.Sprintf("%s: %s (%s)", outcome, g.Bound(), cmp.Or(g.Why, g.format(ptr.Deref(g.Actual, 0))))
}

// format formats a value in the goal's unit.
func (g Goal) format(value float64) string {
	switch g.Name {
	case "cost":
		return Amount(value)
	case "refusals":
		return fmt.Sprint(value)
	case "p99Loop":
		return ShortDuration(value)
	case "autoscalerMemory":
		return Bytes(value)
	}
	return Duration(value)
}
