package recorder

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// autoscalerFailing is the reason for a pod that the guard would grant a node, while the autoscaler fails to ask.
const autoscalerFailing quotaguard.Reason = "autoscaler failing"

// warningAge keeps out the warnings about a tenant that is still being set up.
const warningAge = 3 * time.Second

// Sample is the state of the guard and the quotas at one moment.
type Sample struct {
	LimitsChanged
	Waits    []quotaguard.Wait
	Findings []quotaguard.Finding
	// Rejected and Queued hold the pods that do not exist, because admission has refused them or their job waits.
	Rejected, Queued []report.Waiting
	// Last is set at the end of the run, when no warning is too young to count.
	Last bool
}

// LimitsChanged is the present use of some of the limits.
type LimitsChanged struct {
	Groups     []quotaguard.GroupVerdict
	Footprints []quotaguard.Footprint
	Quotas     []QuotaUse
	// Queues is all of them, or nil if they have not changed.
	Queues *queues.Set
}

// QuotaUse is a quota, with what its status says is used.
type QuotaUse struct {
	*quotaguard.Quota
	Namespaces []string
	Used       corev1.ResourceList
}

// SampleOf starts a Sample with what a verdict has.
func SampleOf(verdict *quotaguard.Verdict) Sample {
	return Sample{
		LimitsChanged: LimitsOf(verdict),
		Waits:         verdict.Waiting(),
		Findings:      verdict.Findings(),
	}
}

// LimitsOf is the limits that a verdict has.
func LimitsOf(verdict *quotaguard.Verdict) LimitsChanged {
	return LimitsChanged{Groups: verdict.Groups, Footprints: verdict.Footprints()}
}

func (s Sample) applyTo(r *Recorder) {
	r.recordWarnings(s)
	s.LimitsChanged.applyTo(r)
	r.replaceWaiting(slices.Concat(r.waitingPods(s.Waits), s.Rejected, s.Queued))
	r.printChanges(s.Groups)
}

func (r *Recorder) recordWarnings(s Sample) {
	since := map[string]time.Time{}
	lasting := Findings{Last: s.Last}
	for _, finding := range s.Findings {
		since[finding.Text] = cmp.Or(r.warnedSince[finding.Text], r.now)
		if r.now.Sub(since[finding.Text]) > warningAge || s.Last {
			lasting.All = append(lasting.All, finding)
		}
	}
	lasting.applyTo(r)
	r.warnedSince = since
}

func (r *Recorder) waitingPods(waits []quotaguard.Wait) (waiting []report.Waiting) {
	for _, wait := range waits {
		if request := wait.Pod.Reference(); request.Kind != "Pod" {
			waiting = append(waiting, report.Waiting{
				Namespace: request.Namespace, Pod: request.Kind + " " + request.Name, Count: 1,
				Reason: wait.Reason, Detail: wait.Detail,
			})
			continue
		}
		// Every pod spends a moment on its way out, and a moment before the scheduler has seen it.
		pod := r.pods[wait.Pod.UID]
		if pod == nil || pod.foreign || pod.DeletionTimestamp != nil {
			continue
		}
		if wait.Reason == quotaguard.NotYetTried && r.now.Sub(pod.CreationTimestamp.Time) < warningAge {
			continue
		}
		wait = r.qualify(wait)
		waiting = append(waiting, report.Waiting{
			Namespace: pod.Namespace, Pod: pod.Name, Count: 1, Reason: wait.Reason, Detail: wait.Detail,
			Job: workload.JobOf(pod.Pod),
		})
	}
	return waiting
}

// Qualify corrects the guard's reason for a wait by what is known of the autoscaler.
func (r *Recorder) Qualify(wait quotaguard.Wait) quotaguard.Wait {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.qualify(wait)
}

func (r *Recorder) qualify(wait quotaguard.Wait) quotaguard.Wait {
	if r.autoscalerFailure != "" && wait.Reason == quotaguard.NodeOnItsWay && !wait.Granted {
		wait.Reason, wait.Detail = autoscalerFailing, r.autoscalerFailure
	} else if why := r.backedOff[wait.Group]; why != "" {
		wait.Reason, wait.Detail = quotaguard.StuckStarting, "group "+wait.Group+" is backed off: "+why
	}
	return wait
}
