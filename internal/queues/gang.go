package queues

import "cmp"

// Gang is a PodGroup whose scheduler binds none of its pods until it can bind MinMember of them.
type Gang struct {
	Name string
	// MinMember is how many pods must run together. Succeeded counts the pods that have already succeeded, which count
	// towards MinMember too.
	MinMember, Succeeded int
}

// AddGang records that the pods of a PodGroup are a gang.
func (s *Set) AddGang(podGroup Name, gang *Gang) {
	if s.gangs == nil {
		s.gangs = map[Name]*Gang{}
	}
	s.gangs[podGroup] = gang
}

// HasGangs reports whether any PodGroup is a gang.
func (s *Set) HasGangs() bool { return s != nil && len(s.gangs) > 0 }

// GangOf returns the gang of a pod's Volcano or KAI PodGroup, or nil if the pod is in none.
func (s *Set) GangOf(namespace string, by Submission) *Gang {
	if !s.HasGangs() {
		return nil
	}
	return cmp.Or(
		s.gangs[Name{Volcano.PodGroupKind, namespace, by.Volcano.PodGroup}],
		s.gangs[Name{KAI.PodGroupKind, namespace, by.KAI.PodGroup}])
}
