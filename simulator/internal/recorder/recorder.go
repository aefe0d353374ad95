// Package recorder follows a run: it tells the user what happens, and builds the report.
package recorder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/hollowhost"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// Recorder is safe for concurrent use.
type Recorder struct {
	out    io.Writer
	config *builder.Config
	mine   func(namespace string, labels map[string]string) bool

	mu     sync.Mutex
	report *report.Report
	groups map[string]*report.Group
	// nodes maps each Node of a group to the group.
	nodes map[string]string
	pods  map[types.UID]*podRecord
	// waits and succeeded are by namespace.
	waits     map[string][]float64
	succeeded map[string]int
	tenants   map[tenantKey]*tenant
	// told holds the last progress line about each subject.
	told map[string]string
	// failing says why the autoscaler's loop keeps failing, while it does.
	failing string

	sources
}

type podRecord struct {
	created                     time.Time
	foreign, started, succeeded bool
}

// New returns a Recorder that prints to out.
func New(out io.Writer, config *builder.Config) *Recorder {
	r := &Recorder{
		out: out, config: config, report: report.New(), groups: map[string]*report.Group{}, nodes: map[string]string{},
		pods: map[types.UID]*podRecord{}, waits: map[string][]float64{}, succeeded: map[string]int{},
		tenants: map[tenantKey]*tenant{}, told: map[string]string{},
	}
	for _, spec := range config.Specs() {
		group := &report.Group{Name: spec.Name, Tenant: spec.Tenant.Name(), Nodes: report.Series{{0, 0}}}
		r.groups[spec.Name], r.report.Groups = group, append(r.report.Groups, group)
	}
	return r
}

// Watch follows nodes and pods. mine picks the pods that count. The factory must be started afterwards.
func (r *Recorder) Watch(factory informers.SharedInformerFactory, mine func(namespace string, labels map[string]string) bool) error {
	r.mine = mine
	core := factory.Core().V1()
	r.nodeStore, r.podStore, r.quotaStore = core.Nodes().Informer().GetStore(), core.Pods().Informer().GetStore(), core.ResourceQuotas().Informer().GetStore()
	_, nodeErr := core.Nodes().Informer().AddEventHandler(handler(r, r.onNode))
	_, podErr := core.Pods().Informer().AddEventHandler(handler(r, r.onPod))
	return errors.Join(nodeErr, podErr)
}

func handler[T any](r *Recorder, changed func(object T, gone bool)) cache.ResourceEventHandler {
	call := func(object any, gone bool) {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		changed(object.(T), gone)
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { call(object, false) },
		UpdateFunc: func(_, object any) { call(object, false) },
		DeleteFunc: func(object any) { call(object, true) },
	}
}

func (r *Recorder) onNode(node *corev1.Node, gone bool) {
	group := r.groups[node.Labels[nodegroup.GroupLabel]]
	if _, counted := r.nodes[node.Name]; group == nil || counted != gone {
		return
	}
	if gone {
		delete(r.nodes, node.Name)
		group.FinalNodes--
	} else {
		r.nodes[node.Name] = group.Name
		group.FinalNodes++
	}
	group.PeakNodes, r.report.PeakNodes = max(group.PeakNodes, group.FinalNodes), max(r.report.PeakNodes, len(r.nodes))
	group.Nodes.Set(r.at(time.Now()), float64(group.FinalNodes))
}

func (r *Recorder) onPod(pod *corev1.Pod, gone bool) {
	record := r.pods[pod.UID]
	if record == nil {
		foreign := r.isForeign(pod)
		record = &podRecord{created: time.Now(), foreign: foreign, started: foreign, succeeded: foreign}
		r.pods[pod.UID] = record
	}
	succeeded := pod.Status.Phase == corev1.PodSucceeded && pod.DeletionTimestamp == nil
	if !record.started && (succeeded || pod.Status.Phase == corev1.PodRunning) {
		record.started = true
		r.waits[pod.Namespace] = append(r.waits[pod.Namespace], time.Since(record.created).Seconds())
	}
	if !record.succeeded && succeeded {
		record.succeeded = true
		r.succeeded[pod.Namespace]++
	}
	if gone {
		delete(r.pods, pod.UID)
	}
}

// isForeign needs the lock.
func (r *Recorder) isForeign(pod *corev1.Pod) bool {
	if record := r.pods[pod.UID]; record != nil {
		return record.foreign
	}
	return hollowhost.IsHollow(pod) || !r.mine(pod.Namespace, pod.Labels)
}

// at is a time as seconds into the run.
func (r *Recorder) at(t time.Time) float64 {
	if r.report.Started.IsZero() {
		return 0
	}
	return report.Round(max(t.Sub(r.report.Started).Seconds(), 0))
}

// Say prints a line of progress.
func (r *Recorder) Say(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.say(format, args...)
}

func (r *Recorder) say(format string, args ...any) {
	stamp := "      "
	if !r.report.Started.IsZero() {
		stamp = fmt.Sprintf("%5.0fs", r.at(time.Now()))
	}
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n          ")
	_, _ = fmt.Fprintf(r.out, "%s  %s\n", stamp, text) // a closed terminal must not end the run
}

// Step notes the start of a step, and returns what notes its end.
func (r *Recorder) Step(number int, name string) func(passed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.report.Started.IsZero() {
		r.report.Started = time.Now()
	}
	r.say("Step %d: %s", number, name)
	began := time.Now()
	return func(passed bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.report.Steps = append(r.report.Steps, report.Step{Name: name, At: r.at(began), Seconds: report.Round(time.Since(began).Seconds()), Passed: passed})
	}
}

// Warn notes a warning, each text once.
func (r *Recorder) Warn(text string) { r.note(&r.report.Warnings, "warning", text) }

// Skip notes an object that was not applied.
func (r *Recorder) Skip(text string) { r.note(&r.report.Skipped, "skipped", text) }

// Create notes an object that the files took for granted.
func (r *Recorder) Create(text string) { r.note(&r.report.Created, "created", text) }

func (r *Recorder) note(list *[]string, label, text string) {
	const mostPrinted, mostKept = 10, 1000
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(*list) < mostKept && !slices.Contains(*list, text) {
		if *list = append(*list, text); len(*list) <= mostPrinted {
			r.say("  %s: %s", label, text)
		}
	}
}

// Granted notes a grant.
func (r *Recorder) Granted(group string, count int) {
	r.event(report.Grant, group, "granted "+plan.Plural(count, "node"))
}

// Refused notes a scale-up that the provider refused.
func (r *Recorder) Refused(group, why string) { r.event(report.Refusal, group, "refused: "+why) }

// BackedOff notes that the autoscaler has stopped asking for a group.
func (r *Recorder) BackedOff(group, why string) { r.event(report.Backoff, group, "backed off: "+why) }

// AutoscalerFailing notes why the autoscaler's loop keeps failing, or with "" that it works again.
func (r *Recorder) AutoscalerFailing(why string) {
	if why != "" {
		r.Warn(why)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failing = why
}

// Decided notes the provider's refusals. Grants come from the auditor, which sees those of any provider.
func (r *Recorder) Decided(group string, _ int, err error) {
	if err != nil {
		r.Refused(group, err.Error())
	}
}

func (r *Recorder) event(kind, name, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	group := r.groups[name]
	if group == nil {
		return
	}
	*map[string]*int{report.Grant: &group.Grants, report.Refusal: &group.Refusals, report.Backoff: &group.Backoffs}[kind]++
	r.report.Events = append(r.report.Events, report.Event{At: r.at(time.Now()), Kind: kind, Group: name, Message: message})
	if kind != report.Grant || len(r.groups) <= maxSubjects {
		r.say("  %s: %s", name, message)
	}
}

// Violated notes what the auditor found.
func (r *Recorder) Violated(v auditor.Violation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Violations = append(r.report.Violations, report.Violation{
		At: r.at(v.Time), Rule: v.Rule, Group: v.Group, Node: v.Node, Quota: v.Quota, Resource: v.Resource, Message: v.Message,
	})
	r.say("  VIOLATION: %s", v.Message)
}

// Finish closes the report, and returns a copy that later events do not touch.
func (r *Recorder) Finish() (*report.Report, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Seconds = r.at(time.Now())
	for _, spec := range r.config.NodeGroups {
		group := r.groups[spec.Name]
		if group.NodeHours = group.Nodes.Hours(r.report.Seconds); spec.Node.GPU != nil {
			group.GPUHours = group.NodeHours * float64(spec.Node.GPU.Count)
		}
	}
	r.report.Waits = report.WaitsOf(slices.Concat(slices.Collect(maps.Values(r.waits))...))
	r.report.Tenants = r.tenantReports()
	data, err := json.Marshal(r.report)
	if err != nil {
		return nil, err
	}
	finished := report.New()
	return finished, json.Unmarshal(data, finished)
}

// Silence ends the progress lines.
func (r *Recorder) Silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.out = io.Discard
}
