// Package recorder turns a run's timestamped events into progress lines and a report.
// It reads no clock and no cluster, so any engine can feed it.
package recorder

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// Recorder accumulates the events of one run. It is safe for concurrent use: its exported methods take mu, and all
// other code in this package expects mu to be held.
type Recorder struct {
	mu  sync.Mutex
	out io.Writer
	// now is the time of the latest event.
	now         time.Time
	stepStarted time.Time
	report      *report.Report
	groups      map[string]*report.Group
	// nodes holds the registered Nodes of the groups, by name.
	nodes  map[string]*corev1.Node
	pods   map[types.UID]*podRecord
	census Census
	// waits holds, by namespace, how many seconds each pod that has started waited.
	waits map[string][]float64
	// deletedUnstarted counts, by namespace, the pods that were deleted before they started.
	deletedUnstarted map[string]int
	scaleUps         scaleUps
	// tenantsOf holds, by namespace, the tenants that include it.
	tenantsOf map[string][]*tenant
	tenants   map[nodegroup.Tenant]*tenant
	jobs      *jobs
	costs     *costs
	// unsimulated counts what could have changed the result and was not simulated.
	unsimulated support.Tally
	// backedOff holds why the autoscaler backed off from a group, until the group's next grant.
	backedOff map[string]string
	// nodeChanges counts the grants, the removals, and the Nodes that have registered or been deleted.
	nodeChanges int
	// eventCounts counts the group events by kind, including those that the report omits.
	eventCounts map[string]int
	// queues holds the queues of the last LimitsChanged that had any. It may be nil.
	queues   *queues.Set
	queueUse queueUse
	// traceJobs is how many jobs the traces submit in all.
	traceJobs int

	waiting waiting
	// warnedSince holds when each of the guard's current warnings first appeared, by its text.
	warnedSince map[string]time.Time
	// printed holds the last progress line about each subject.
	printed map[string]string
	// detailLines is how many more lines about groups and pods it may print.
	detailLines int
	// autoscalerFailure says why the autoscaler's loop keeps failing, while it does.
	autoscalerFailure string
}

// New returns a Recorder that prints progress lines to out. runTime is the scenario's default run time for pods, and
// may be nil.
func New(out io.Writer, config *builder.Config, runTime *metav1.Duration) *Recorder {
	r := &Recorder{
		out:              out,
		report:           report.New(),
		groups:           map[string]*report.Group{},
		nodes:            map[string]*corev1.Node{},
		pods:             map[types.UID]*podRecord{},
		waits:            map[string][]float64{},
		deletedUnstarted: map[string]int{},
		scaleUps:         newScaleUps(),
		tenantsOf:        map[string][]*tenant{},
		census:           newCensus(),
		backedOff:        map[string]string{},
		eventCounts:      map[string]int{},
		waiting:          newWaiting(),
		detailLines:      math.MaxInt,
		tenants:          map[nodegroup.Tenant]*tenant{},
		printed:          map[string]string{},
		jobs:             newJobs(runTime),
		queueUse:         queueUse{counters: map[queueLimit]*useCounter{}},
	}
	r.costs = newCosts(config, r.report)
	for _, spec := range config.Specs() {
		group := &report.Group{Name: spec.Name, Tenant: spec.Tenant.Name(), Nodes: report.Series{{0, 0}}}
		r.groups[spec.Name] = group
		r.costs.addGroup(spec, group)
		r.report.Groups = append(r.report.Groups, group)
	}
	return r
}

// Record applies an event that happened at the given time. One that arrives out of order gets the time of the latest,
// so that time never runs backwards.
func (r *Recorder) Record(at time.Time, event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.advance(at)
	event.applyTo(r)
}

// advance moves the recorder's time forward. It ignores an earlier time.
func (r *Recorder) advance(to time.Time) {
	if to.After(r.now) {
		r.now = to
		r.costs.now = r.exactSecondsAt(to)
	}
}

// seconds returns how far into the run the latest event was, rounded as in a report.
func (r *Recorder) seconds() float64 { return r.secondsAt(r.now) }

func (r *Recorder) secondsAt(t time.Time) float64 { return report.Round(r.exactSecondsAt(t)) }

// exactSecondsAt returns the seconds from the run's start to t, or 0 if the run had not started by then.
func (r *Recorder) exactSecondsAt(t time.Time) float64 {
	if r.report.Started.IsZero() {
		return 0
	}
	return max(t.Sub(r.report.Started).Seconds(), 0)
}

// printf prints a progress line, stamped with the time into the run.
func (r *Recorder) printf(format string, args ...any) {
	stamp := "      "
	if !r.report.Started.IsZero() {
		stamp = fmt.Sprintf("%5.0fs", r.seconds())
	}
	if r.seconds() >= time.Hour.Seconds() {
		stamp = fmt.Sprintf("%6s", report.Duration(r.seconds()))
	}
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n          ")
	_, _ = fmt.Fprintf(r.out, "%s  %s\n", stamp, text) // a closed terminal must not end the run
}

// printDetailf prints a progress line about groups or pods, unless the DetailLines limit is used up.
func (r *Recorder) printDetailf(format string, args ...any) {
	r.detailLines--
	if r.detailLines >= 0 {
		r.printf(format, args...)
	}
}

// Report returns the report of a run that ends at the given time. It is a deep copy, so later events do not change it.
func (r *Recorder) Report(end time.Time) (*report.Report, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.advance(end)
	r.report.Seconds = r.seconds()
	r.costs.settleAll()
	r.reportJobs()
	r.warnOfUnlimitedTenants()
	r.report.Unplayed = r.unsimulated.Counts
	r.report.Waits = report.WaitsOf(slices.Concat(slices.Collect(maps.Values(r.waits))...))
	neverStarted := r.podsNeverStarted()
	for _, count := range neverStarted {
		r.report.Waits.NeverStarted += count
	}
	r.report.AutoscalerStats.P95ScaleUpSeconds = r.scaleUps.p95(slices.Collect(maps.Keys(r.scaleUps.seconds)))
	r.report.Tenants = r.tenantReports(neverStarted)
	data, err := json.Marshal(r.report.Thinned())
	if err != nil {
		return nil, err
	}
	copied := report.New()
	return copied, json.Unmarshal(data, copied)
}

// Silence stops the printing of progress lines. Events are still recorded.
func (r *Recorder) Silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.out = io.Discard
}
