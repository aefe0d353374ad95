package recorder

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// autoscalerFailing is the reason for a pod that the guard would grant a node, while the autoscaler fails to ask.
const autoscalerFailing quotaguard.Reason = "autoscaler failing"

// warningAge is how long a warning, or a pod that the scheduler has not tried, must persist to be reported. It hides
// what is true only while a tenant or a pod is being set up.
const warningAge = 3 * time.Second

// Sample is a snapshot of the guard's verdict and the quotas. It replaces all that is known about waiting pods.
type Sample struct {
	LimitsChanged
	Waits    []quotaguard.Wait
	Findings []quotaguard.Finding
	// Rejected and Queued hold the pods that do not exist, because admission has refused them or their job waits.
	Rejected, Queued []report.Waiting
	// Last is set at the end of the run, when warnings are reported even if they are younger than warningAge.
	Last bool
}

// LimitsChanged reports the current use of some of the limits. Those that it omits keep their last values.
type LimitsChanged struct {
	Groups     []quotaguard.GroupVerdict
	Footprints []quotaguard.Footprint
	Quotas     []QuotaUse
	// Queues holds all queues, or is nil if they have not changed.
	Queues *queues.Set
}

// QuotaUse is a quota, with what its status says is used.
type QuotaUse struct {
	*quotaguard.Quota
	Namespaces []string
	// Used may leave out the keys of which nothing is used.
	Used []KeyUse
}

// KeyUse is what is used of one key of a quota.
type KeyUse struct {
	Key  corev1.ResourceName
	Used resource.Quantity
}

// KeyUsesOf converts a quota's status.used.
func KeyUsesOf(used corev1.ResourceList) (uses []KeyUse) {
	for key, quantity := range used {
		uses = append(uses, KeyUse{key, quantity})
	}
	return uses
}

func (q *QuotaUse) usedOf(key corev1.ResourceName) resource.Quantity {
	for _, use := range q.Used {
		if use.Key == key {
			return use.Used
		}
	}
	return resource.Quantity{}
}

// SampleOf returns a Sample with a verdict's limits, waits and findings. The caller fills in the other fields.
func SampleOf(verdict *quotaguard.Verdict) Sample {
	return Sample{
		LimitsChanged: LimitsOf(verdict),
		Waits:         verdict.Waiting(),
		Findings:      verdict.Findings(),
	}
}

// LimitsOf returns a LimitsChanged with a verdict's groups and footprints.
func LimitsOf(verdict *quotaguard.Verdict) LimitsChanged {
	return LimitsChanged{Groups: verdict.Groups, Footprints: verdict.Footprints()}
}

func (s Sample) applyTo(r *Recorder) {
	r.recordWarnings(s)
	s.LimitsChanged.applyTo(r)
	r.replaceWaiting(slices.Concat(r.waitingPods(s.Waits), s.Rejected, s.Queued))
	r.printChanges(s.Groups)
}

// recordWarnings reports the findings that have persisted for warningAge, and remembers when each first appeared.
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

// waitingPods converts the guard's waits into report rows. A request that is not a pod, such as a ProvisioningRequest,
// gets a row under its kind and name.
func (r *Recorder) waitingPods(waits []quotaguard.Wait) (waiting []report.Waiting) {
	for _, wait := range waits {
		if request := wait.Pod.Reference(); request.Kind != "Pod" {
			waiting = append(waiting, report.Waiting{
				Namespace: request.Namespace, Pod: request.Kind + " " + request.Name, Count: 1,
				Reason: wait.Reason, Detail: wait.Detail,
			})
			continue
		}
		// Skip the brief states that every pod passes through: terminating, and not yet seen by the scheduler.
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

// CorrectWaitReason corrects the guard's reason for a wait with what the guard cannot see: that the autoscaler is
// failing, or has backed off from the group.
func (r *Recorder) CorrectWaitReason(wait quotaguard.Wait) quotaguard.Wait {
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
