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

// Recorder is safe for concurrent use.
type Recorder struct {
	mu  sync.Mutex
	out io.Writer
	// now is the time of the latest event.
	now         time.Time
	stepStarted time.Time
	report      *report.Report
	groups      map[string]*report.Group
	// nodes holds the groups' Nodes.
	nodes  map[string]*corev1.Node
	pods   map[types.UID]*podRecord
	census Census
	// waits and tenantsOf are by namespace.
	waits     map[string][]float64
	tenantsOf map[string][]*tenant
	tenants   map[nodegroup.Tenant]*tenant
	jobs      *jobs
	costs     *costs
	unplayed  support.Tally
	// backedOff holds why, for each group that has had no grant since.
	backedOff map[string]string
	// nodeChanges counts the grants, and the nodes that have come or gone.
	nodeChanges int
	// eventCounts is by kind.
	eventCounts map[string]int
	// queues is as of the last sample.
	queues *queues.Set

	waiting waiting
	// warnedSince holds since when each of the guard's warnings has stood.
	warnedSince map[string]time.Time
	// printed holds the last progress line about each subject.
	printed map[string]string
	// detailLines is how many more lines about groups and pods it may print.
	detailLines int
	// autoscalerFailure says why the autoscaler's loop keeps failing, while it does.
	autoscalerFailure string
}

// New returns a Recorder that prints to out. runTime is the scenario's, and may be nil.
func New(out io.Writer, config *builder.Config, runTime *metav1.Duration) *Recorder {
	r := &Recorder{
		out:         out,
		report:      report.New(),
		groups:      map[string]*report.Group{},
		nodes:       map[string]*corev1.Node{},
		pods:        map[types.UID]*podRecord{},
		waits:       map[string][]float64{},
		tenantsOf:   map[string][]*tenant{},
		census:      newCensus(),
		backedOff:   map[string]string{},
		eventCounts: map[string]int{},
		waiting:     newWaiting(),
		detailLines: math.MaxInt,
		tenants:     map[nodegroup.Tenant]*tenant{},
		printed:     map[string]string{},
		jobs:        newJobs(runTime),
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

// Record takes one event. One that arrives out of order gets the time of the latest,
// so that time never runs backwards.
func (r *Recorder) Record(at time.Time, event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.advance(at)
	event.applyTo(r)
}

func (r *Recorder) advance(to time.Time) {
	if to.After(r.now) {
		r.now = to
		r.costs.now = r.exactSecondsAt(to)
	}
}

// seconds is how far into the run the latest event was.
func (r *Recorder) seconds() float64 { return r.secondsAt(r.now) }

func (r *Recorder) secondsAt(t time.Time) float64 { return report.Round(r.exactSecondsAt(t)) }

func (r *Recorder) exactSecondsAt(t time.Time) float64 {
	if r.report.Started.IsZero() {
		return 0
	}
	return max(t.Sub(r.report.Started).Seconds(), 0)
}

func (r *Recorder) say(format string, args ...any) {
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

func (r *Recorder) sayDetail(format string, args ...any) {
	if r.detailLines--; r.detailLines >= 0 {
		r.say(format, args...)
	}
}

// Report returns the report of a run that ends at the given time. Later events do not touch it.
func (r *Recorder) Report(end time.Time) (*report.Report, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.advance(end)
	r.report.Seconds = r.seconds()
	r.costs.settleAll()
	r.reportJobs()
	r.warnOfUnlimitedTenants()
	r.report.Unplayed = r.unplayed.Counts
	r.report.Waits = report.WaitsOf(slices.Concat(slices.Collect(maps.Values(r.waits))...))
	r.report.Tenants = r.tenantReports()
	data, err := json.Marshal(r.report.Thinned())
	if err != nil {
		return nil, err
	}
	copied := report.New()
	return copied, json.Unmarshal(data, copied)
}

// Silence ends the progress lines.
func (r *Recorder) Silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.out = io.Discard
}
