package quotaguard

import "time"

// Reason is why a pod is not running.
type Reason string

// The reasons. Their values appear in JSON output.
const (
	// RejectedAtAdmission is for a pod that quota admission does not let exist.
	RejectedAtAdmission Reason = "rejected at admission"
	// OverQuota is for a pod that exists although its quota has no room for it.
	OverQuota     Reason = "over quota"
	QuotaCeiling  Reason = "quota ceiling"
	AtMaxSize     Reason = "maxSize"
	FitsNoGroup   Reason = "fits no group"
	NodeOnItsWay  Reason = "node on its way"
	StuckStarting Reason = "stuck starting"
	// NotYetTried is for a pod that the scheduler has not turned away yet.
	NotYetTried Reason = "not yet tried by the scheduler"
	// Ignored is for a pod that cluster-autoscaler does not act on.
	Ignored Reason = "ignored by the autoscaler"
)

// startPatience is how long a pod may take to start on its node before it counts as stuck.
const startPatience = 10 * time.Second

// Wait says why one pod is not running.
type Wait struct {
	Pod    *Pod
	Reason Reason
	Detail string
	// Limit is set if a quota is the cause.
	Limit *Footprint
}

// Waiting says why each pod that is not running waits. A proposed pod that a
// Ready node has room for is left out.
func (v *Verdict) Waiting() (waits []Wait) {
	d, unlock := v.lockDemand()
	defer unlock()
	f := newForecast(d)
	// Pods within their quota get the room first.
	for _, isOver := range []bool{false, true} {
		for _, pod := range d.pending {
			if (pod.over != nil) == isOver {
				if wait := f.wait(pod); wait.Reason != "" {
					wait.Pod = pod.Pod
					waits = append(waits, wait)
				}
			}
		}
	}
	for _, pod := range d.Pods {
		switch {
		case pod.ignored == untried:
			waits = append(waits, Wait{Pod: pod, Reason: NotYetTried, Detail: untried})
		case pod.ignored != "":
			waits = append(waits, Wait{Pod: pod, Reason: Ignored, Detail: pod.ignored})
		case pod.starting != "" && d.Now.Sub(pod.since) > startPatience:
			waits = append(waits, Wait{Pod: pod, Reason: StuckStarting, Detail: pod.starting})
		}
	}
	return waits
}
