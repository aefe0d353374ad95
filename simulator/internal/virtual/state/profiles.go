package state

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
)

// defaultProfiles holds the one profile of a kube-scheduler that has no configuration file.
var defaultProfiles = map[string]*placement.Profile{corev1.DefaultSchedulerName: {Preempts: true}}

// setProfile gives a new class the profile that its pods name.
func (s *State) setProfile(class *PodClass) {
	profiles := s.config.Profiles
	if profiles == nil {
		profiles = defaultProfiles
	}
	name := class.Pod.Spec.SchedulerName
	class.Profile = profiles[name]
	if class.Profile == nil || name == corev1.DefaultSchedulerName {
		return
	}
	renamed := *class.Pod
	renamed.Spec.SchedulerName = corev1.DefaultSchedulerName
	class.withDefaultScheduler = &PodClass{Placement: s.classes.reader.Read(&renamed), antiAffinityCount: -1}
}

// IsPlainInProfile reports whether a class is plain, apart from naming a profile. The guard and the autoscaler take any
// other scheduler name for a constraint, since they do not know that scheduler's rules. The scheduler knows its own.
func (s *State) IsPlainInProfile(class *PodClass) bool {
	if class.withDefaultScheduler != nil {
		return s.IsPlain(class.withDefaultScheduler)
	}
	return s.IsPlain(class)
}
