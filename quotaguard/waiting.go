package quotaguard

import (
	"slices"
	"time"

	"github.com/quotamark/quotamark/internal/caoptions"
)

// Reason is why a pod is not running.
type Reason string

// The reasons. Their values appear in JSON output.
const (
	// RejectedAtAdmission means a pod that quota admission does not let exist.
	RejectedAtAdmission Reason = "rejected at admission"
	// OverQuota means a pod that exists although its quota has no room for it.
	OverQuota Reason = "over quota"
	// QuotaCeiling means that the pod's group has all the nodes that its tenant's limits pay for.
	QuotaCeiling Reason = "quota ceiling"
	// AtBudget means that the pod's group has all the nodes that a budget pays for.
	AtBudget Reason = "budget"
	// AtMaxSize means that the pod's group has reached its maxSize.
	AtMaxSize Reason = "maxSize"
	// FitsNoGroup means that no new node would help the pod.
	FitsNoGroup Reason = "fits no group"
	// NodeOnItsWay means that a node for the pod has been granted, or may be.
	NodeOnItsWay Reason = "node on its way"
	// StuckStarting means that the pod, or the node that is meant for it, fails to start.
	StuckStarting Reason = "stuck starting"
	// Queued means a pod, or a job, that Kueue has yet to admit.
	Queued Reason = "queued"
	// NodeTaken means a pod whose nodes have gone to pods that are over their quota.
	NodeTaken Reason = "node taken by pods over quota"
	// NotYetTried means a pod that the scheduler has not marked unschedulable yet.
	NotYetTried Reason = "not yet tried by the scheduler"
	// Ignored means a pod that cluster-autoscaler does not act on.
	Ignored Reason = "ignored by the autoscaler"
)

// Reason returns why a pod waits if the limit stops its group.
func (l Limit) Reason() Reason {
	switch l.Rule {
	case MaxSize:
		return AtMaxSize
	case Budget:
		return AtBudget
	}
	return QuotaCeiling
}

// IsCeiling reports whether a quota, a queue or a budget stops the pod's group.
func (r Reason) IsCeiling() bool { return r == QuotaCeiling || r == AtBudget }

// maxStartTime is how long a pod may take to start on its node before it counts as stuck.
const maxStartTime = 10 * time.Second

// Wait says why one pod is not running.
type Wait struct {
	Pod    *Pod
	Reason Reason
	Detail string
	// Limit is set if a quota is the cause.
	Limit *Footprint
	// Granted is set if the node that is on its way no longer depends on the autoscaler.
	Granted bool
	// Group is set if the autoscaler has yet to ask that group for the node.
	Group string
}

func (pod *candidate) overQuotaWait() Wait {
	detail := Limit{Footprint: *pod.over, Detail: pod.overDetail}.String()
	return Wait{Pod: pod.Pod, Reason: OverQuota, Detail: detail, Limit: pod.over}
}

func (pod *candidate) rejectedWait() Wait {
	return Wait{Pod: pod.Pod, Reason: RejectedAtAdmission, Detail: pod.rejection, Limit: pod.over}
}

// HasPodsOverQuota reports whether any group is under the demand rule, and any pending pod would pass a limit. It is
// much quicker than Waiting.
func (v *Verdict) HasPodsOverQuota() bool {
	if !slices.ContainsFunc(v.measured.ceilings.groups, func(c *groupCeiling) bool { return c.byDemand }) {
		return false
	}
	d, unlock := v.lockDemand()
	defer unlock()
	return slices.ContainsFunc(d.pods.unbound, func(pod candidate) bool { return pod.over != nil })
}

// Waiting says why each pod that is not running waits. A proposed pod that a
// Ready node has room for is left out.
func (v *Verdict) Waiting() (waits []Wait) {
	d, unlock := v.lockDemand()
	defer unlock()
	waits = newForecast(d, v.headrooms).waits()
	// The scheduler never tries a pod that has been refused, or whose claim has.
	stopped := map[*Pod]Wait{}
	for i := range d.pods.unbound {
		if pod := &d.pods.unbound[i]; pod.rejection != "" {
			stopped[pod.Pod] = pod.rejectedWait()
		} else if pod.heldBack {
			stopped[pod.Pod] = pod.overQuotaWait()
		}
	}
	for _, pod := range d.input.pods.notRunning {
		if pod.node != "" {
			if status := pod.status; status.starting != "" && d.input.Now.Sub(status.since) > maxStartTime {
				waits = append(waits, Wait{Pod: pod, Reason: StuckStarting, Detail: status.starting})
			}
			continue
		}
		switch why := d.input.whyIgnored(pod); {
		case why == "":
			// The forecast has it.
		case stopped[pod].Reason != "":
			waits = append(waits, stopped[pod])
		case pod.status.queued:
			waits = append(waits, Wait{Pod: pod, Reason: Queued, Detail: "Kueue has not admitted it"})
		case why == caoptions.NotMarkedUnschedulable:
			waits = append(waits, Wait{Pod: pod, Reason: NotYetTried, Detail: why})
		default:
			waits = append(waits, Wait{Pod: pod, Reason: Ignored, Detail: why})
		}
	}
	return waits
}
