package recorder

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/applier"
	"github.com/quotamark/quotamark/simulator/internal/blocked"
	"github.com/quotamark/quotamark/simulator/internal/platform/directory"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// Sources is where a sample's facts come from.
type Sources struct {
	Provider  *cloudprovider.Provider
	Dynamic   dynamic.Interface
	Directory *directory.Directory
	Workloads *blocked.Finder
	Applier   *applier.Applier
}

type sources struct {
	nodeStore, podStore, quotaStore cache.Store

	// sampling keeps samples in order, and guards warned.
	sampling sync.Mutex
	// warned holds since when each of the guard's warnings has stood.
	warned map[string]time.Time
}

// autoscalerFailing is why a pod waits that the guard would grant a node, if the autoscaler could ask for one.
const autoscalerFailing quotaguard.Reason = "autoscaler failing"

// warningAge keeps out the warnings about a tenant that is still being set up.
const warningAge = 3 * time.Second

// Sample records the state of the cluster, and returns the pods that wait.
func (r *Recorder) Sample(ctx context.Context, from Sources, isLast bool) ([]report.Waiting, error) {
	r.sampling.Lock()
	defer r.sampling.Unlock()
	reading, err := from.Provider.Look(ctx)
	if err != nil {
		return nil, err
	}
	warned := map[string]time.Time{}
	for _, warning := range reading.Warnings() {
		warned[warning] = cmp.Or(r.warned[warning], time.Now())
		if time.Since(warned[warning]) > warningAge || isLast {
			r.Warn(warning)
		}
	}
	r.warned = warned
	census, waits, usage := r.Census(), reading.Waiting(), r.usage(ctx, from.Dynamic)
	rejected := rejectedPods(from)

	r.mu.Lock()
	defer r.mu.Unlock()
	now, waiting := r.at(time.Now()), append(r.waitingPods(waits), rejected...)
	slices.SortFunc(waiting, func(a, b report.Waiting) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Pod, b.Pod))
	})
	counts := map[string]float64{}
	for reason := range r.report.Pending {
		counts[reason] = 0
	}
	for _, w := range waiting {
		counts[string(w.Reason)] += float64(w.Count)
	}
	for reason, count := range counts {
		series := r.report.Pending[reason]
		series.Set(now, count)
		r.report.Pending[reason] = series
	}
	r.recordTenants(now, reading.Verdict, from.Directory.Latest(), usage, waiting)
	r.tell(census, reading.Verdict)
	return waiting, nil
}

func (r *Recorder) waitingPods(waits []quotaguard.Wait) (waiting []report.Waiting) {
	for _, wait := range waits {
		object, _, _ := r.podStore.GetByKey(wait.Pod.String()) // a local store never fails
		// Every pod spends a moment before the scheduler has seen it, and a moment on its way out.
		pod, known := object.(*corev1.Pod)
		if !known || r.isForeign(pod) || pod.DeletionTimestamp != nil || (wait.Reason == quotaguard.NotYetTried && time.Since(pod.CreationTimestamp.Time) < warningAge) {
			continue
		}
		if r.failing != "" && wait.Reason == quotaguard.NodeOnItsWay && !wait.Granted {
			wait.Reason, wait.Detail = autoscalerFailing, r.failing
		}
		waiting = append(waiting, report.Waiting{Namespace: pod.Namespace, Pod: pod.Name, Count: 1, Reason: wait.Reason, Detail: wait.Detail})
	}
	return waiting
}

// rejectedPods lists the pods that do not exist, because admission has refused them.
func rejectedPods(from Sources) (waiting []report.Waiting) {
	rejected := func(namespace, name string, count int, message string) {
		// What comes before this names one pod of many.
		if _, cause, found := strings.Cut(message, "is forbidden: "); found {
			message = cause
		}
		if _, cause, found := strings.Cut(message, "denied the request: "); found {
			message = cause
		}
		waiting = append(waiting, report.Waiting{Namespace: namespace, Pod: name, Count: count, Reason: quotaguard.RejectedAtAdmission, Detail: message})
	}
	for _, w := range from.Workloads.Short() {
		if w.Refusal != "" {
			rejected(w.Namespace, w.Kind+" "+w.Name, w.Missing, w.Refusal)
		}
	}
	for _, refusal := range from.Applier.Refusals() {
		if refusal.Kind == "Pod" {
			rejected(refusal.Namespace, refusal.Name, 1, refusal.Message)
		}
	}
	return waiting
}
