package offline

import (
	"cmp"
	"fmt"

	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
)

// podCreator takes the proposed pods through the admission chain and Kueue, and adds those that pass to a snapshot.
// Quotas on pods are left to the guard, which replays them for the pods that are marked Proposed.
type podCreator struct {
	snapshot *quotaguard.Snapshot
	policy   *Policy
	claims   *claimAdmitter
	report   *Diagnostics

	notCreated []display.Waiting
}

func (c *podCreator) create(sources *podSources) error {
	if sources.firstRunning != "" && !sources.hasPods {
		c.report.warnf("%s has a status, so it stands for no new pod, and the files have no pods; "+
			"add them, or remove the status of each workload", sources.firstRunning)
	}
	var admitted []replicas
	inQueues := sources.existingInQueues
	total := len(c.snapshot.Pods)
	for _, pods := range sources.proposed {
		if c.staysSuspended(pods) {
			continue
		}
		total += pods.count
		if total > maxPods {
			return fmt.Errorf("%s: %s %s takes the files past %d pods, which is the limit",
				pods.place, pods.kind, pods.pod.Name, maxPods)
		}
		if !c.admit(pods) {
			continue
		}
		admitted = append(admitted, pods)
		if pods.kind == workload.Pod.Name && pods.submission == nil {
			inQueues = appendIfAdmitted(inQueues, pods.pod)
		}
	}
	started, queued := c.admitToQueues(sources, inQueues, admitted)
	for _, waiting := range queued {
		c.noteQueued(waiting)
	}
	for _, pods := range started {
		c.addReplicas(pods, &sources.reader)
	}
	return nil
}

// staysSuspended reports whether pods are of a suspended job that no queue could ever start. Such pods are dropped
// early, so that they count toward no limit and get no warnings. Kueue's admission drops the other suspended jobs.
func (c *podCreator) staysSuspended(pods replicas) bool {
	s := pods.submission
	return s != nil && s.suspended && len(c.snapshot.Queues.All()) == 0 && s.meta.Labels[queues.QueueLabel] == ""
}

// lostWithClass names what a pod lacks if the files leave out its class of each kind.
var lostWithClass = map[string]string{admission.PriorityClass: "priority", admission.RuntimeClass: "overhead"}

// admit runs the admission chain on the pods' template, and reports whether the API server would accept them.
// A class that the files lack gets a warning only, since the cluster may well have it.
func (c *podCreator) admit(pods replicas) bool {
	pod := pods.pod
	if pod.CreationTimestamp.IsZero() {
		pod.CreationTimestamp.Time = c.snapshot.Now
	}
	if pods.exists {
		// A dump that was written by hand may lack these.
		c.policy.Admission.SetPriority(&pod.Spec)
		coredefaults.SetDefaults_Pod(pod)
		return true
	}
	result := c.policy.Admission.Admit(pod)
	if result.Invalid != nil {
		c.report.warnf("%s: %s %s would be rejected at admission, and is not counted: %v",
			pods.place, pods.kind, pod.Name, result.Invalid)
		return false
	}
	for _, class := range result.MissingClasses {
		c.report.warnf("%s: %s %s: the files have no %s %s, so its %s is taken as 0",
			pods.place, pods.kind, pod.Name, class.Kind, class.Name, lostWithClass[class.Kind])
	}
	markUnschedulable(pod)
	return true
}

// addReplicas adds each pod to the snapshot. It stops at the first whose volume claim a quota refuses.
func (c *podCreator) addReplicas(pods replicas, reader *quotaguard.PodReader) {
	read, _ := reader.Read(pods.pod) // it has not finished
	for i := range pods.count {
		name := pods.pod.Name
		if pods.kind != workload.Pod.Name {
			name = fmt.Sprintf("%s-%d", name, pods.first+i)
		}
		if len(pods.claimTemplates) > 0 {
			pod, err := c.claims.withClaimsFromTemplates(pods.pod, name, pods.claimTemplates)
			if err != nil {
				c.noteNotCreated(pods, pods.owner, pods.count-i, quotaguard.RejectedAtAdmission, err.Error())
				return
			}
			read, _ = reader.Read(pod)
		}
		replica := *read
		replica.Name = name
		replica.Proposed = !pods.exists
		c.snapshot.Pods = append(c.snapshot.Pods, &replica)
	}
}

func (c *podCreator) noteQueued(queued queuedReplicas) {
	name := queued.pod.Name
	if queued.kind != workload.Pod.Name {
		name = cmp.Or(kueue.PodGroupOf(&queued.submission.meta).Name, name)
	}
	isNewRow := c.noteNotCreated(queued.replicas, name, queued.count, quotaguard.Queued, queued.why)
	// A queue or a class that the files lack is a mistake in them, and not just a wait.
	if isNewRow && queued.isMisconfigured {
		c.report.warnf("%s: %s %s: %s", queued.place, queued.kind, queued.owner, queued.why)
	}
}

// noteNotCreated lists pods that will not exist. It adds them to the last row if that is about the same workload
// and cause, and reports whether it needed a new row.
func (c *podCreator) noteNotCreated(
	pods replicas, name string, count int, reason quotaguard.Reason, why string,
) (isNewRow bool) {
	if pods.kind != workload.Pod.Name {
		name = pods.kind + " " + name
	}
	if len(c.notCreated) > 0 {
		last := &c.notCreated[len(c.notCreated)-1]
		if last.Namespace == pods.pod.Namespace && last.Pod == name && last.Reason == reason && last.Detail == why {
			last.Count += count
			return false
		}
	}
	row := display.Waiting{Namespace: pods.pod.Namespace, Pod: name, Count: count, Reason: reason, Detail: why}
	c.notCreated = append(c.notCreated, row)
	return true
}
