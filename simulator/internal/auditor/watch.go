package auditor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

var clusterQuotas = []schema.GroupVersionResource{
	{Group: kubeSphere, Version: "v1alpha2", Resource: "resourcequotas"},
	{Group: "quota.openshift.io", Version: "v1", Resource: "clusterresourcequotas"},
}

func follow[T metav1.Object, L runtime.Object](
	ctx context.Context, a *Auditor, client listWatcher[L], changed func(change[T]),
) error {
	return (&follower[T, L]{client: client, lock: &a.mu, changed: changed}).start(ctx)
}

func followRare[T metav1.Object, L runtime.Object](
	ctx context.Context, a *Auditor, client listWatcher[L], changed func(change[T]),
) error {
	return (&follower[T, L]{client: client, lock: &a.mu, changed: changed, rare: true}).start(ctx)
}

// fieldOf decodes a top-level field of a custom object. It is the zero value if the field is absent.
func fieldOf[T any](object *unstructured.Unstructured, name string) (value T, err error) {
	data, err := json.Marshal(object.Object[name])
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

func (a *Auditor) watch(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(a.config.Cluster)
	if err != nil {
		return err
	}
	untyped, err := dynamic.NewForConfig(a.config.Cluster)
	if err != nil {
		return err
	}
	core := client.CoreV1()
	ledger := &follower[*corev1.ConfigMap, *corev1.ConfigMapList]{
		client:  core.ConfigMaps(a.config.Namespace),
		options: metav1.ListOptions{FieldSelector: "metadata.name=quotamark-ledger"},
		lock:    &a.mu,
		changed: a.onLedger,
		resumed: func() { a.ledgerGap = a.now() },
	}
	errs := []error{
		follow(ctx, a, core.Namespaces(), a.onNamespace),
		follow(ctx, a, core.ResourceQuotas(""), a.onQuota),
		follow(ctx, a, core.Pods(""), a.onPod),
		follow(ctx, a, core.Nodes(), a.onNode),
		follow(ctx, a, client.AppsV1().DaemonSets(""), a.onDaemonSet),
		followRare(ctx, a, core.PodTemplates(""), a.onPodTemplate),
		followRare(ctx, a, client.ResourceV1().DeviceClasses(), a.onDeviceClass),
		followRare(ctx, a, client.ResourceV1().ResourceClaims(""), a.onClaim),
		ledger.start(ctx),
	}
	followKinds := func(changed func(change[*unstructured.Unstructured]), kinds ...platforms.Kind) {
		for _, kind := range kinds {
			errs = append(errs, followRare(ctx, a, platforms.Client{Kind: kind, Dynamic: untyped}, changed))
		}
	}
	followKinds(a.onCapsule, capsuleKinds...)
	followKinds(a.onKueue, kueueKinds()...)
	followKinds(a.onVolcanoQueue, volcanoQueues)
	followKinds(a.onKAIQueue, kaiQueues)
	followKinds(a.onPodGroup, volcanoPodGroups, kaiPodGroups)
	followKinds(a.onRequest, requestKinds...)
	for _, resource := range clusterQuotas {
		errs = append(errs, follow(ctx, a, untyped.Resource(resource), a.onClusterQuota))
	}
	if a.config.Host != nil {
		host, err := kubernetes.NewForConfig(a.config.Host)
		if err != nil {
			return err
		}
		controllers := host.CoreV1().ReplicationControllers(a.config.HostNamespace)
		errs = append(errs, follow(ctx, a, controllers, a.onController))
	}
	return errors.Join(errs...)
}

func unlessGone[T any](gone bool, value T) *T {
	if gone {
		return nil
	}
	return &value
}

func (a *Auditor) onNamespace(c change[*corev1.Namespace]) {
	ns := namespace{c.object.Labels, c.object.Annotations}
	a.namespaces.record(c.object.Name, unlessGone(c.gone, ns), a.untilNow(c.since))
}

func (a *Auditor) onQuota(c change[*corev1.ResourceQuota]) {
	q := newQuota(c.object.Namespace, c.object.Name, c.object.Spec)
	a.quotas.record(q.String(), unlessGone(c.gone || movesWithUse(c.object), q), a.untilNow(c.since))
}

func (a *Auditor) onClusterQuota(c change[*unstructured.Unstructured]) {
	// One that cannot be read sets no limit to hold the guard to.
	q, err := newClusterQuota(c.object)
	key := c.object.GetKind() + " " + c.object.GetName()
	a.quotas.record(key, unlessGone(c.gone || err != nil, q), a.untilNow(c.since))
}

func (a *Auditor) onDaemonSet(c change[*appsv1.DaemonSet]) {
	spec := podOf(&c.object.Spec.Template).Spec
	a.daemonSets.record(string(c.object.UID), unlessGone(c.gone, spec), a.untilNow(c.since))
}

func (a *Auditor) onPod(c change[*corev1.Pod]) {
	p := a.pods[c.object.UID]
	if p == nil {
		p = &pod{Pod: c.object}
		a.addPod(p)
	}
	// A pod that has ended cannot have been resized.
	if p.Pod = c.object; p.requests == nil || !c.gone {
		p.requests = requestsOf(c.object)
	}
	a.fileAsGuest(p)
	if p.bound.IsZero() && p.Spec.NodeName != "" {
		p.bound = a.seen(c.since)
	}
	if p.ended.IsZero() && (c.gone || pods.IsFinished(p.Pod)) {
		p.ended, a.ended = a.seen(c.since), append(a.ended, p)
	}
	if !pods.IsDaemon(p.Pod) {
		a.taken.Insert(p.Spec.NodeName)
	} else {
		owner := string(metav1.GetControllerOfNoCopy(p).UID)
		if a.largestDaemons[owner] == nil {
			a.largestDaemons[owner] = amounts{}
		}
		a.largestDaemons[owner].raiseTo(p.requests)
	}
}

// untilNow is when a change has happened.
func (a *Auditor) untilNow(since time.Time) period { return period{since, a.now()} }

// seen is now, or long ago for what was there from the start.
func (a *Auditor) seen(since time.Time) time.Time {
	if since.IsZero() {
		return time.Unix(1, 0)
	}
	return a.now()
}

func (a *Auditor) onNode(c change[*corev1.Node]) {
	name, tenant := c.object.Name, tenantOnLabel(c.object)
	n := a.nodes[name]
	if n == nil {
		n = &node{spec: a.groupAt(c.object.Labels[nodegroup.GroupLabel], a.now())}
		if n.spec == nil && tenant.Name() == "" {
			return
		}
	}
	if n.spec == nil {
		// A kubelet may set the tenant's label, and leaves the group's to the provider.
		n.spec = a.groupAt(c.object.Labels[nodegroup.GroupLabel], a.now())
	}
	if n.spec != nil && (tenant.Name() == "" || isAmbiguous(c.object, n.spec.Tenant)) {
		tenant = n.spec.Tenant
	}
	a.file(name, n, tenant)
	n.present = !c.gone
	if c.gone {
		n.freed = c.since
		return
	}
	n.freed, n.size = time.Time{}, sizeOf(c.object)
	n.isAsTemplate = n.spec != nil && maps.Equal(n.size, a.templateOf(n.spec).size)
	if n.registered.IsZero() {
		n.registered = a.seen(c.since)
	}
	if n.spec != nil && !n.judged {
		n.judged = true
		if !c.since.IsZero() {
			size := n.size
			judge := func() *Violation { return a.judgeNode(name, n, size) }
			a.undecided = append(a.undecided, check{a.now().Add(2 * a.lag), judge})
		}
	}
	if n.ready.IsZero() && pods.NodeIsUp(c.object) {
		n.ready = a.seen(c.since)
	}
}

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

func isDevice(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// sizeOf is a Node's allocatable, except that devices count by their capacity if that is larger.
func sizeOf(node *corev1.Node) amounts {
	size := amountsOf(node.Status.Allocatable)
	for name, capacity := range amountsOf(node.Status.Capacity) {
		if isDevice(name) {
			size[name] = max(size[name], capacity)
		}
	}
	return size
}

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

// cancel frees a node that has not registered. One that has is charged until its Node goes.
func (a *Auditor) cancel(name string, at time.Time) {
	n := a.nodes[name]
	if n == nil {
		return
	}
	n.left, a.recent[name] = cmp.Or(n.left, a.now()), n
	if !n.present && n.freed.IsZero() {
		n.freed = at
	}
}
