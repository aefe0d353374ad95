package state

import (
	corev1 "k8s.io/api/core/v1"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/quotamark/quotamark/internal/placement"
)

// plainness is a pod of a class without the constraints that the asker handles by itself, and whether that is plain.
type plainness struct {
	pod placement.Pod
	// isPlain holds for as long as antiAffinityCount classes have anti-affinity.
	isPlain           bool
	antiAffinityCount int
}

// prepareIsPlain gives a new class the pods by which IsPlain and IsPlainInProfile judge it.
func (s *State) prepareIsPlain(class *PodClass) {
	pod := class.Pod
	class.forAutoscaler = &plainness{pod: class.Placement, antiAffinityCount: -1}
	if len(schedulerutil.GetHostPorts(pod)) > 0 {
		pod = withoutPorts(pod)
		class.forAutoscaler.pod = s.classes.reader.Read(pod)
	}
	class.forScheduler = class.forAutoscaler
	if class.Profile != nil && pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		renamed := *pod
		renamed.Spec.SchedulerName = corev1.DefaultSchedulerName
		class.forScheduler = &plainness{pod: s.classes.reader.Read(&renamed), antiAffinityCount: -1}
	}
}

func withoutPorts(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Ports = nil
		}
	}
	return pod
}

// IsPlain reports whether a class's Matcher is all that decides where it can run: resources, host ports, selectors and
// taints. That is not so if it has other constraints of its own, or if another class's anti-affinity selects it.
func (s *State) IsPlain(class *PodClass) bool { return s.isPlain(class.forAutoscaler) }

// IsPlainInProfile reports whether a class is plain, apart from naming a profile. The guard and the autoscaler take any
// other scheduler name for a constraint, since they do not know that scheduler's rules. The scheduler knows its own.
func (s *State) IsPlainInProfile(class *PodClass) bool { return s.isPlain(class.forScheduler) }

func (s *State) isPlain(p *plainness) bool {
	count := len(s.classes.withAntiAffinity.All())
	if p.antiAffinityCount == count {
		return p.isPlain
	}
	p.antiAffinityCount = count
	p.isPlain = !p.pod.HasConstraints()
	if p.isPlain && count > 0 {
		objects := s.Policy.PlacementObjects()
		objects.Nodes = []*placement.Node{
			{NodeFacts: placement.FactsOf(&corev1.Node{}), Pods: s.classes.withAntiAffinity},
		}
		p.isPlain = placement.NewCluster(objects, []*placement.Pod{&p.pod}).Pending[0].IsPlain()
	}
	return p.isPlain
}
