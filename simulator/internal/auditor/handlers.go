package auditor

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// This file records the changes to Kubernetes' own kinds and to cluster quotas, whether a watch or Observe
// reports them.

// fieldOf decodes a top-level field of a custom object. It is the zero value if the field is absent.
func fieldOf[T any](object *unstructured.Unstructured, name string) (value T, err error) {
	data, err := json.Marshal(object.Object[name])
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// unlessGone returns the value to record in a timeline: a pointer to value, or nil if the object is gone.
func unlessGone[T any](gone bool, value T) *T {
	if gone {
		return nil
	}
	return &value
}

func (a *Auditor) onNamespace(c change[*corev1.Namespace]) {
	ns := namespace{c.object.Labels, c.object.Annotations}
	a.namespaces.record(c.object.Name, unlessGone(c.gone, ns), a.noteChange(c.since))
}

func (a *Auditor) onQuota(c change[*corev1.ResourceQuota]) {
	q := newQuota(c.object.Namespace, c.object.Name, c.object.Spec)
	a.quotas.record(q.String(), unlessGone(c.gone || isCapsuleCopy(c.object), q), a.noteChange(c.since))
}

func (a *Auditor) onClusterQuota(c change[*unstructured.Unstructured]) {
	// A quota that cannot be parsed is recorded as absent, so the guard is not checked against it.
	q, err := newClusterQuota(c.object)
	key := c.object.GetKind() + " " + c.object.GetName()
	a.quotas.record(key, unlessGone(c.gone || err != nil, q), a.noteChange(c.since))
}

func (a *Auditor) onDaemonSet(c change[*appsv1.DaemonSet]) {
	spec := podOf(&c.object.Spec.Template).Spec
	a.daemonSets.record(string(c.object.UID), unlessGone(c.gone, spec), a.noteChange(c.since))
}

// onPod records a change of a pod that shares no podShape with others. Its requests change if it is resized.
func (a *Auditor) onPod(c change[*corev1.Pod]) { a.onPodOfShape(c, shapeOf(c.object)) }

// onPodOfShape records a pod's requests, and when it was bound and when it ended.
func (a *Auditor) onPodOfShape(c change[*corev1.Pod], shape *podShape) {
	p := a.pods[c.object.UID]
	isNew := p == nil
	if isNew {
		p = &pod{}
		a.pods[c.object.UID] = p
	}
	p.Pod = c.object
	// A deletion changes nothing else about a pod.
	if isNew || !c.gone {
		a.describePod(p, shape)
	}
	if p.bound.IsZero() && p.Spec.NodeName != "" {
		p.bound = a.observedAt(c.since)
		n := a.nodes[p.Spec.NodeName]
		a.indexBinding(p, n)
		if (n == nil || !n.isSteady) && !pods.IsDaemon(p.Pod) {
			a.usedNodes.Insert(p.Spec.NodeName)
		}
	}
	if p.ended.IsZero() && (c.gone || podutil.IsPodTerminal(p.Pod)) {
		p.ended = a.observedAt(c.since)
	}
	a.markChanging(p)
}

// describePod records what the latest version of a pod asks for, and which other pods it is tied to.
func (a *Auditor) describePod(p *pod, shape *podShape) {
	p.podShape = shape
	a.indexPodGroup(p, p.podGroupKey())
	if p.Spec.Affinity != nil && p.Spec.Affinity.PodAntiAffinity != nil {
		a.withAntiAffinity.Insert(p)
	}
	if pods.IsDaemon(p.Pod) {
		owner := string(metav1.GetControllerOfNoCopy(p).UID)
		if a.largestDaemons[owner] == nil {
			a.largestDaemons[owner] = amounts{}
		}
		a.largestDaemons[owner].raiseTo(p.requests)
	}
}

// noteChange notes that an object in a timeline has changed, and returns the period within which that happened, given
// its earliest possible time.
func (a *Auditor) noteChange(since time.Time) period {
	a.lastChange = a.now()
	return period{since, a.lastChange}
}

// observedAt returns the time to record for a change: now, or a time long ago if since is zero, which marks an object
// that existed before the auditor started.
func (a *Auditor) observedAt(since time.Time) time.Time {
	if since.IsZero() {
		return time.Unix(1, 0)
	}
	return a.now()
}

// onNode records a Node's tenant, size and state, and schedules the check that it had a grant. It ignores a Node that
// has neither a grant, a group nor a tenant.
func (a *Auditor) onNode(c change[*corev1.Node]) {
	name, tenant := c.object.Name, tenantOnLabel(c.object)
	n := a.nodes[name]
	if n == nil {
		n = &node{name: name, spec: a.groupAt(c.object.Labels[nodegroup.GroupLabel], a.now())}
		if n.spec == nil && tenant.Name() == "" {
			return
		}
		a.nodes[name] = n
	}
	if n.spec == nil {
		// A kubelet may set the tenant's label, and leaves the group's to the provider.
		n.spec = a.groupAt(c.object.Labels[nodegroup.GroupLabel], a.now())
	}
	if n.spec != nil && (tenant.Name() == "" || isAmbiguous(c.object, n.spec.Tenant)) {
		tenant = n.spec.Tenant
	}
	a.indexNode(n, tenant)
	n.present = !c.gone
	if c.gone {
		n.freed = c.since
		return
	}
	n.freed = time.Time{}
	n.size = sizeOf(c.object)
	n.hasTemplateSize = n.spec != nil && maps.Equal(n.size, a.templateOf(n.spec).size)
	if n.hasTemplateSize {
		n.size = a.templateOf(n.spec).size // thousands of nodes can share this
	}
	if n.registered.IsZero() {
		n.registered = a.observedAt(c.since)
	}
	if n.spec != nil && !n.judged {
		n.judged = true
		// A node that was there before the auditor started needs no grant.
		if !c.since.IsZero() {
			size := n.size
			judge := func() *Violation { return a.judgeNode(name, n, size) }
			a.pendingChecks = append(a.pendingChecks, check{a.now().Add(2 * a.lag), judge})
		}
	}
	if n.ready.IsZero() && pods.NodeIsUp(c.object) {
		n.ready = a.observedAt(c.since)
	}
}

// tenantOnLabel returns the tenant that a Node's labels name. Without a kind label, the tenant is a namespace.
func tenantOnLabel(node *corev1.Node) nodegroup.Tenant {
	switch node.Labels[nodegroup.TenantKindLabel] {
	case "clusterQuota":
		return nodegroup.Tenant{ClusterQuota: node.Labels[nodegroup.TenantLabel]}
	case "clusterQueue":
		return nodegroup.Tenant{ClusterQueue: node.Labels[nodegroup.TenantLabel]}
	}
	return nodegroup.Tenant{Namespace: node.Labels[nodegroup.TenantLabel]}
}

// isAmbiguous reports whether a Node names its group's tenant, without saying which kind that is.
func isAmbiguous(node *corev1.Node, tenant nodegroup.Tenant) bool {
	return node.Labels[nodegroup.TenantKindLabel] == "" && node.Labels[nodegroup.TenantLabel] == tenant.Name()
}

// isDevice reports whether a resource is an extended resource, such as nvidia.com/gpu.
func isDevice(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// sizeOf returns a Node's allocatable resources, except that devices count by their capacity if that is larger.
func sizeOf(node *corev1.Node) amounts {
	size := amountsOf(node.Status.Allocatable)
	for name, capacity := range node.Status.Capacity {
		if isDevice(name) && !capacity.IsZero() {
			size[name] = max(size[name], amountOf(name, capacity))
		}
	}
	return size
}

// onController records a change to the ReplicationController of a hollow node. One that existed at the start is
// adopted, and deleting one removes its node.
func (a *Auditor) onController(c change[*corev1.ReplicationController]) {
	if c.since.IsZero() {
		a.adopted.Insert(c.object.Name)
	}
	if c.gone {
		a.cancel(c.object.Name, c.since)
	}
	if n := a.nodes[c.object.Name]; n != nil {
		n.controllerFailed = n.controllerFailed || len(c.object.Status.Conditions) > 0
	}
}

// cancel marks a node as removed from its group. If it has no Node, its quota is free from the given time. Otherwise
// it stays charged until its Node is deleted.
func (a *Auditor) cancel(name string, at time.Time) {
	n := a.nodes[name]
	if n == nil {
		return
	}
	n.removed = cmp.Or(n.removed, a.now())
	a.indexNode(n, n.tenant)
	if !n.present && n.freed.IsZero() {
		n.freed = at
	}
}
