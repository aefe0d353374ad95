package state

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/resources"
)

// Template is a workload's pod before admission. Workloads whose pods are alike may share one.
type Template struct {
	*corev1.PodTemplateSpec
	// ID is unique.
	ID        uint64
	Namespace *Namespace

	// classes caches ClassOf by Kueue's assignment, and forKueue caches ForKueue. Both are for one version of
	// the namespace's policy.
	classes       map[string]*PodClass
	forKueue      *corev1.PodTemplateSpec
	policyVersion int
}

// NewTemplate returns a template for pods in a namespace.
func (s *State) NewTemplate(ns *Namespace, spec *corev1.PodTemplateSpec) *Template {
	return &Template{PodTemplateSpec: spec, ID: s.NextSerial(), Namespace: ns}
}

// PodClass is pods that are alike after admission, with all that can be computed once for them.
type PodClass struct {
	Serial    uint64
	Namespace *Namespace
	// Pod has no name, owner or node.
	Pod       *corev1.Pod
	Priority  int32
	GPUs      int64
	Placement placement.Pod
	Matcher   *placement.Matcher
	// Profile is the scheduler profile that the pods name, or nil if there is no such profile.
	Profile *placement.Profile
	// Fingerprint is equal for classes that take the same of a node, and are scored alike.
	Fingerprint uint64
	// FeasibleGroups holds the groups whose empty node would take such a pod.
	FeasibleGroups []FeasibleGroup
	// Invalid is set if the API server refuses such a pod whatever the quotas say.
	Invalid error

	// forAutoscaler answers IsPlain, and forScheduler IsPlainInProfile.
	forAutoscaler, forScheduler *plainness
}

// FeasibleGroup is a group that a class's pods can run in.
type FeasibleGroup struct {
	*Group
	// Preference is the class's preference for one of the group's nodes, and CandidatePreference that for a node
	// with scale-down's soft taint.
	Preference, CandidatePreference placement.Preference
}

// classFacts is what a State knows of all the classes that it has ever had.
type classFacts struct {
	reader placement.Reader
	// withAntiAffinity holds a pod of each class that has anti-affinity.
	withAntiAffinity *placement.PodSet
	lowestPriority   int32
}

// LowestPriority returns that of any class so far. A pod of that priority can preempt none.
func (s *State) LowestPriority() int32 { return s.classes.lowestPriority }

// ClassOf returns the class that a template's next pod has after admission, under the present policy.
// assignment is nil unless Kueue has admitted the pod.
func (s *State) ClassOf(t *Template, assignment *kueue.Outcome) *PodClass {
	t.expireCaches()
	key := ""
	if assignment != nil {
		key = assignment.Key()
	}
	class := t.classes[key]
	if class == nil {
		pod, err := s.admit(t, assignment)
		class = s.NewClass(t.Namespace, pod)
		class.Invalid = err
		t.classes[key] = class
	}
	return class
}

// ForKueue returns a template as Kueue judges it before its pods exist, under the present policy.
func (s *State) ForKueue(t *Template) *corev1.PodTemplateSpec {
	t.expireCaches()
	if t.forKueue == nil {
		t.forKueue = t.Namespace.admission.ForKueue(t.Namespace.Name, t.PodTemplateSpec)
	}
	return t.forKueue
}

func (t *Template) expireCaches() {
	if t.policyVersion != t.Namespace.version {
		t.policyVersion = t.Namespace.version
		t.classes, t.forKueue = map[string]*PodClass{}, nil
	}
}

// admit returns a template's pod as Kueue, the tenants' webhook and the API server would change it.
func (s *State) admit(t *Template, assignment *kueue.Outcome) (*corev1.Pod, error) {
	template := t.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: t.Namespace.Name, Labels: template.Labels, Annotations: template.Annotations,
	}}
	tenants := t.Namespace.tenants()
	if assignment != nil {
		assignment.ApplyTo(&pod.ObjectMeta, &pod.Spec)
		tenants = slices.Insert(tenants, 0, tenantOfQueue(assignment.Queue))
	}
	for _, tenant := range tenants {
		if s.config.TolerateOwnTenant && s.tenants.Has(tenant) {
			admission.TolerateTenant(&pod.Spec, tenant)
		}
	}
	return pod, t.Namespace.admission.Admit(pod).Err()
}

// NewClass returns the class of a pod that has been through admission.
func (s *State) NewClass(ns *Namespace, pod *corev1.Pod) *PodClass {
	class := &PodClass{
		Serial:    s.NextSerial(),
		Namespace: ns,
		Pod:       pod,
		Priority:  schedulinghelper.PodPriority(pod),
		Placement: s.classes.reader.Read(pod),
	}
	matcher := placement.NewMatcher(&class.Placement)
	class.Matcher = matcher
	class.Profile = s.profileNamed(pod.Spec.SchedulerName)
	s.prepareIsPlain(class)
	class.Fingerprint = matcher.Fingerprint()
	class.GPUs = resources.GPUs(class.Placement.Spec.Requests)
	for _, g := range s.Groups {
		if matcher.Admits(g.EmptyNode.Object) && matcher.HasRoom(g.EmptyNode) {
			class.FeasibleGroups = append(class.FeasibleGroups, FeasibleGroup{
				Group:               g,
				Preference:          matcher.Preference(g.Template),
				CandidatePreference: matcher.Preference(g.candidateTemplate),
			})
		}
	}
	s.classes.lowestPriority = min(s.classes.lowestPriority, class.Priority)
	if class.Placement.HasAntiAffinity() {
		s.classes.withAntiAffinity = s.classes.withAntiAffinity.With(&class.Placement)
	}
	return class
}

// defaultProfiles holds the one profile of a kube-scheduler that has no configuration file.
var defaultProfiles = map[string]*placement.Profile{corev1.DefaultSchedulerName: {Preempts: true}}

// profileNamed returns kube-scheduler's profile of a scheduler name, or nil if it has none.
func (s *State) profileNamed(name string) *placement.Profile {
	if s.config.Profiles == nil {
		return defaultProfiles[name]
	}
	return s.config.Profiles[name]
}

// IsSchedulable reports whether kube-scheduler tries to bind such a pod: it names one of its profiles, and has no gate.
func (c *PodClass) IsSchedulable() bool {
	return c.Profile != nil && len(c.Pod.Spec.SchedulingGates) == 0
}

// maxCachedClasses bounds a ClassCache. A trace can have a class for each of a million jobs.
const maxCachedClasses = 10_000

// ClassCache keeps a value for each recent class. It may forget any, so the value must be one that can be computed
// again. The zero value is ready.
type ClassCache[T any] struct{ values map[*PodClass]T }

// Get returns a class's value, and calls compute if the cache lacks it.
func (c *ClassCache[T]) Get(class *PodClass, compute func(*PodClass) T) T {
	value, found := c.values[class]
	if !found {
		if c.values == nil || len(c.values) >= maxCachedClasses {
			c.values = map[*PodClass]T{}
		}
		value = compute(class)
		c.values[class] = value
	}
	return value
}
