package queues

import (
	"cmp"
	"fmt"
)

// Covering lists the queues that a pod is charged to: at most one each of Kueue, Volcano and KAI.
func (s *Set) Covering(namespace string, by Submission) (covering []*Queue) {
	kueue := s.Get(Name{ClusterQueue, "", by.ClusterQueue})
	if kueue == nil {
		kueue = s.Get(Name{LocalQueue, namespace, by.LocalQueue})
	}
	all := [...]*Queue{kueue, s.queueIn(&Volcano, namespace, by.Volcano), s.queueIn(&KAI, namespace, by.KAI)}
	for _, q := range all {
		if q != nil {
			covering = append(covering, q)
		}
	}
	return covering
}

// queueIn returns a pod's queue in one gang scheduler: its PodGroup's, or else the one that it names, or else nil.
func (s *Set) queueIn(scheduler *Scheduler, namespace string, m Membership) *Queue {
	if m == (Membership{}) {
		return nil
	}
	ofPodGroup := s.Get(Name{scheduler.PodGroupKind, namespace, m.PodGroup})
	return cmp.Or(ofPodGroup, s.Get(Name{scheduler.QueueKind, "", m.Queue}))
}

// WhyUnqueued explains that a pod names a queue which is missing or closed. It returns "" if nothing is wrong, or if
// the set has no queue of that kind at all. isFatal is set if the pod can never run, because its gang scheduler will
// not bind it. A pod that Kueue has admitted runs anyway.
func (s *Set) WhyUnqueued(namespace string, by Submission) (why string, isFatal bool) {
	if s == nil {
		return "", false
	}
	if why, isFatal := s.whyUnqueuedIn(&Volcano, namespace, by.Volcano); why != "" {
		return why, isFatal
	}
	if why, isFatal := s.whyUnqueuedIn(&KAI, namespace, by.KAI); why != "" {
		return why, isFatal
	}
	if s.kinds.Has(ClusterQueue) && by.ClusterQueue != "" && s.Get(Name{ClusterQueue, "", by.ClusterQueue}) == nil {
		const format = "metadata.labels[%s]: ClusterQueue %q does not exist"
		return fmt.Sprintf(format, ClusterQueueLabel, by.ClusterQueue), false
	}
	return "", false
}

// whyUnqueuedIn does the work of WhyUnqueued for one gang scheduler.
func (s *Set) whyUnqueuedIn(scheduler *Scheduler, namespace string, m Membership) (why string, isFatal bool) {
	if m == (Membership{}) || !s.kinds.Has(scheduler.QueueKind) {
		return "", false
	}
	if q := s.queueIn(scheduler, namespace, m); q != nil {
		return q.Closed, q.Closed != ""
	}
	_, hasPodGroup := s.byName[Name{scheduler.PodGroupKind, namespace, m.PodGroup}]
	switch {
	case hasPodGroup:
		return fmt.Sprintf("spec.queue of PodGroup %s names a Queue that does not exist", m.PodGroup), true
	case m.Queue != "" && m.Queue != scheduler.DefaultQueue:
		return fmt.Sprintf("%s: Queue %q does not exist", scheduler.queueField, m.Queue), true
	case m.Queue == KAIDefaultQueue && m.PodGroup == "":
		// KAI's chart creates this queue, and files may leave it out. Volcano always has its default one.
		return fmt.Sprintf("%s: Queue %q is not known, so no Queue is charged", scheduler.queueField, m.Queue), false
	case m.PodGroup != "":
		const format = "%s: PodGroup %q is not known, so no Queue is charged"
		return fmt.Sprintf(format, scheduler.podGroupField, m.PodGroup), false
	}
	return "", false
}
