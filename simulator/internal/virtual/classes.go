package virtual

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

// template is a workload's pod before admission. Workloads whose pods are alike share one.
type template struct {
	id        uint64
	namespace *namespace
	*corev1.PodTemplateSpec

	// classes is by what Kueue has added, and holds for one version of the policy.
	classes map[string]*class
	version int
}

// class is pods that are alike after admission, so that all which depends on a pod is worked out once for them.
type class struct {
	serial    uint64
	namespace *namespace
	// pod has no name, owner or node.
	pod       *corev1.Pod
	priority  int32
	placement placement.Pod
	choice    *placement.Matcher
	// fingerprint is equal for classes that take the same of a node, and are scored alike.
	fingerprint uint64
	gpus        int64
	// homes holds the groups whose empty node would take such a pod.
	homes []home
	// invalid is why the API server refuses it whatever the quotas.
	invalid error

	// These hold for the version of the policy in chargedAt.
	chargedAt  int
	charges    []charge
	incomplete error
	// refusal is admission's last answer.
	refusal error

	// plain holds while there are as many repellers as in plainAt.
	plain   bool
	plainAt int
	// wait is why its pending pods wait, as the guard last said. It is nil if that may have changed.
	wait *quotaguard.Wait
	// running is such a pod as the guard reads it, once one has a node.
	running *quotaguard.Pod
}

type home struct {
	*group
	// usual is how the class likes one of the group's nodes, and ofCandidate one that scale-down has marked.
	usual, ofCandidate placement.Preference
}

// classes is what they all share.
type classes struct {
	templates map[templateKey]*template
	reader    placement.Reader
	// repellers holds a pod of each class that has anti-affinity.
	repellers *placement.PodSet
	// lowestPriority is that of any class.
	lowestPriority int32
}

// templateKey has either the text of a manifest's template, or the shape of a replay's.
type templateKey struct {
	namespace *namespace
	text      string
	replay    *replay.Replay
	shape     replay.Shape
}

// mostTemplates bounds the table. Forgetting it costs only some sharing.
const mostTemplates = 10_000

func newClasses() classes {
	return classes{templates: map[templateKey]*template{}, lowestPriority: math.MaxInt32}
}

func (c *Cluster) templateFor(key templateKey, build func() *corev1.PodTemplateSpec) *template {
	if c.templates[key] == nil {
		if len(c.templates) >= mostTemplates {
			clear(c.templates)
		}
		c.templates[key] = &template{id: c.next(), namespace: key.namespace, PodTemplateSpec: build()}
	}
	return c.templates[key]
}

func (c *Cluster) templateOf(ns *namespace, spec *corev1.PodTemplateSpec) *template {
	text, _ := spec.Marshal() // generated code, which sorts maps and has no way to fail
	return c.templateFor(templateKey{namespace: ns, text: string(text)}, func() *corev1.PodTemplateSpec { return spec })
}

// classOf is the class of a template's next pod. admitted is nil unless Kueue has admitted it.
func (c *Cluster) classOf(t *template, admitted *kueue.Outcome) *class {
	if t.version != c.version {
		t.version, t.classes = c.version, map[string]*class{}
	}
	key := ""
	if admitted != nil {
		key = admitted.Key()
	}
	if t.classes[key] == nil {
		pod, err := c.admitPod(t, admitted)
		t.classes[key] = c.newClass(t.namespace, pod)
		t.classes[key].invalid = err
	}
	return t.classes[key]
}

// admitPod changes a pod as the API server and the run's webhooks would.
func (c *Cluster) admitPod(t *template, admitted *kueue.Outcome) (*corev1.Pod, error) {
	own := t.DeepCopy()
	pod := &corev1.Pod{Spec: own.Spec}
	pod.Namespace, pod.Labels, pod.Annotations = t.namespace.Name, own.Labels, own.Annotations
	if admitted != nil {
		admitted.ApplyTo(&pod.ObjectMeta, &pod.Spec)
		if tenant := ownerOfQueue(admitted.Queue); c.isTolerated(tenant) {
			admission.TolerateTenant(&pod.Spec, tenant)
		}
	}
	for _, tenant := range t.namespace.tenants {
		admission.TolerateTenant(&pod.Spec, tenant)
	}
	return pod, c.defaults.Admit(pod).Err()
}

func (c *Cluster) newClass(ns *namespace, pod *corev1.Pod) *class {
	k := &class{
		serial: c.next(), namespace: ns, pod: pod, priority: schedulinghelper.PodPriority(pod),
		placement: c.reader.Read(pod), plainAt: -1,
	}
	k.choice = placement.NewMatcher(&k.placement)
	k.fingerprint, k.gpus = k.choice.Fingerprint(), resources.GPUs(k.placement.Spec.Requests)
	for _, g := range c.groups {
		if k.choice.Admits(g.started.Object) && k.choice.HasRoom(g.started) {
			k.homes = append(k.homes, home{g, k.choice.Preference(g.template), k.choice.Preference(g.candidate)})
		}
	}
	if c.lowestPriority = min(c.lowestPriority, k.priority); k.placement.HasAntiAffinity() {
		c.repellers = c.repellers.With(&k.placement)
	}
	return k
}

// isPlain reports whether resources, selectors and taints are all that decide where a class can run.
func (c *Cluster) isPlain(k *class) bool {
	if count := len(c.repellers.All()); k.plainAt != count {
		k.plainAt, k.plain = count, !k.placement.HasConstraints()
		if k.plain && count > 0 {
			objects := c.placementObjects()
			objects.Nodes = []*placement.Node{{NodeFacts: placement.FactsOf(&corev1.Node{}), Pods: c.repellers}}
			k.plain = placement.NewCluster(objects, []*placement.Pod{&k.placement}).Pending[0].IsPlain()
		}
	}
	return k.plain
}

// placementObjects has no nodes.
func (c *Cluster) placementObjects() placement.Objects {
	return placement.Objects{
		Namespaces: c.limits.Namespaces, Claims: c.limits.Claims, Volumes: c.limits.Volumes,
		StorageClasses: c.limits.StorageClasses, MissingClaimsAreBound: true,
	}
}

// isSchedulable is false for pods that kube-scheduler leaves alone.
func (k *class) isSchedulable() bool {
	return k.pod.Spec.SchedulerName == corev1.DefaultSchedulerName && len(k.pod.Spec.SchedulingGates) == 0
}

// isOwnedBy reports whether all that limits the class is surely paid by the nodes of a tenant.
func (k *class) isOwnedBy(tenant nodegroup.Tenant) bool {
	queue := k.pod.Labels[queues.ClusterQueueLabel]
	if tenant.ClusterQueue != "" {
		return tenant.ClusterQueue == queue && len(k.namespace.accounts) == 0
	}
	return tenant.Namespace == k.namespace.Name && queue == ""
}
