// Package admission does to a new object what the API server would: it applies defaults, runs the mutating
// plugins, and checks LimitRanges and quotas. plan and both engines use it, so they cannot disagree about a pod.
package admission

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
	"k8s.io/kubernetes/pkg/apis/scheduling"
)

// Chain is the API server's admission chain for pods, with the objects that its plugins read.
// Quotas are not a part of it, since their answer depends on the other pods: see CheckQuota.
type Chain struct {
	// ExtendedResourceToleration turns on the plugin of that name, as GKE, EKS and AKS do.
	ExtendedResourceToleration bool

	// limitRanges is by namespace.
	limitRanges map[string][]*corev1.LimitRange
	// priorities holds the value of each PriorityClass, and defaultPriorityClass names the global default.
	priorities           map[string]int32
	preemptionPolicies   map[string]*corev1.PreemptionPolicy
	defaultPriorityClass string
	runtimeClasses       map[string]*nodev1.RuntimeClass
}

// NewChain returns a chain that reads the LimitRanges, PriorityClasses and RuntimeClasses among some objects.
// It ignores the other objects, and changes none.
func NewChain(objects []metav1.Object) *Chain {
	c := &Chain{
		limitRanges:        map[string][]*corev1.LimitRange{},
		runtimeClasses:     map[string]*nodev1.RuntimeClass{},
		preemptionPolicies: map[string]*corev1.PreemptionPolicy{},
		priorities: map[string]int32{
			scheduling.SystemClusterCritical: scheduling.SystemCriticalPriority,
			scheduling.SystemNodeCritical:    scheduling.SystemCriticalPriority + 1000,
		},
	}
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.LimitRange:
			defaulted := object.DeepCopy()
			coredefaults.SetObjectDefaults_LimitRange(defaulted)
			c.limitRanges[object.Namespace] = append(c.limitRanges[object.Namespace], defaulted)
		case *schedulingv1.PriorityClass:
			c.addPriorityClass(object)
		case *nodev1.RuntimeClass:
			c.runtimeClasses[object.Name] = object
		}
	}
	return c
}

// Result is the chain's verdict on a pod. The zero value means that the pod is admitted.
type Result struct {
	// Invalid is set if the pod is outside a LimitRange, or requests more than its limit.
	Invalid error
	// MissingClasses lists the classes that the pod names and the chain does not have. An API server would refuse
	// the pod, but files often leave such classes out, so the caller decides.
	MissingClasses []MissingClass
}

// Err returns the error that an API server would answer with, or nil.
func (r Result) Err() error {
	if len(r.MissingClasses) > 0 {
		return r.MissingClasses[0]
	}
	return r.Invalid
}

// Admit changes a new pod in place, in the order of the API server's plugins. It runs every step even if one
// fails, so that a refused pod still has a size and a priority. To add a step, add it here.
func (c *Chain) Admit(pod *corev1.Pod) Result {
	var result Result
	// Among other defaults, this lets each request default to its limit.
	coredefaults.SetObjectDefaults_Pod(pod)
	result.Invalid = c.applyLimitRanges(pod)
	if !c.SetPriority(&pod.Spec) {
		result.MissingClasses = append(result.MissingClasses, MissingClass{PriorityClass, pod.Spec.PriorityClassName})
	}
	if c.ExtendedResourceToleration {
		tolerateExtendedResources(&pod.Spec)
	}
	if !c.applyRuntimeClass(&pod.Spec) {
		result.MissingClasses = append(result.MissingClasses, MissingClass{RuntimeClass, *pod.Spec.RuntimeClassName})
	}
	mergeAffinityLabelKeys(pod)
	pod.Status.QOSClass = qos.ComputePodQOS(pod)
	if result.Invalid == nil {
		result.Invalid = CheckRequests(&pod.Spec)
	}
	return result
}
