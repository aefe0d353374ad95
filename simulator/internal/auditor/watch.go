package auditor

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/quotamark/quotamark/internal/platforms"
)

// clusterQuotas lists KubeSphere's and OpenShift's kinds of quota that span namespaces.
var clusterQuotas = []schema.GroupVersionResource{
	{Group: kubeSphere, Version: "v1alpha2", Resource: "resourcequotas"},
	{Group: "quota.openshift.io", Version: "v1", Resource: "clusterresourcequotas"},
}

// watchKind lists one kind, and then passes its changes to changed, with a.mu held, until ctx ends.
func watchKind[T metav1.Object, L runtime.Object](
	ctx context.Context, a *Auditor, client listWatcher[L], changed func(change[T]),
) error {
	w := &watcher[T, L]{client: client, clock: a.config.Clock, lock: &a.mu, changed: changed}
	return w.start(ctx)
}

// watchOptionalKind is like watchKind, for a kind that most clusters lack or that may be forbidden.
func watchOptionalKind[T metav1.Object, L runtime.Object](
	ctx context.Context, a *Auditor, client listWatcher[L], changed func(change[T]),
) error {
	w := &watcher[T, L]{client: client, clock: a.config.Clock, lock: &a.mu, changed: changed, optional: true}
	return w.start(ctx)
}

// watch starts a watcher for every kind that the checks depend on.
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
	ledger := &watcher[*corev1.ConfigMap, *corev1.ConfigMapList]{
		client:  core.ConfigMaps(a.config.Namespace),
		options: metav1.ListOptions{FieldSelector: "metadata.name=quotamark-ledger"},
		clock:   a.config.Clock,
		lock:    &a.mu,
		changed: a.onLedger,
		resumed: func() { a.ledgerGap = a.now() },
	}
	errs := []error{
		watchKind(ctx, a, core.Namespaces(), a.onNamespace),
		watchKind(ctx, a, core.ResourceQuotas(""), a.onQuota),
		watchKind(ctx, a, core.Pods(""), a.onPod),
		watchKind(ctx, a, core.Nodes(), a.onNode),
		watchKind(ctx, a, client.AppsV1().DaemonSets(""), a.onDaemonSet),
		watchOptionalKind(ctx, a, core.PodTemplates(""), a.onPodTemplate),
		watchOptionalKind(ctx, a, client.ResourceV1().DeviceClasses(), a.onDeviceClass),
		watchOptionalKind(ctx, a, client.ResourceV1().ResourceClaims(""), a.onClaim),
		ledger.start(ctx),
	}
	watchCustomKinds := func(changed func(change[*unstructured.Unstructured]), kinds ...platforms.Kind) {
		for _, kind := range kinds {
			errs = append(errs, watchOptionalKind(ctx, a, platforms.Client{Kind: kind, Dynamic: untyped}, changed))
		}
	}
	watchCustomKinds(a.onCapsule, capsuleKinds...)
	watchCustomKinds(a.onKueue, kueueKinds()...)
	watchCustomKinds(a.onVolcanoQueue, volcanoQueues)
	watchCustomKinds(a.onKAIQueue, kaiQueues)
	watchCustomKinds(a.onPodGroup, volcanoPodGroups, kaiPodGroups)
	watchCustomKinds(a.onRequest, requestKinds...)
	for _, resource := range clusterQuotas {
		errs = append(errs, watchKind(ctx, a, untyped.Resource(resource), a.onClusterQuota))
	}
	if a.config.Host != nil {
		host, err := kubernetes.NewForConfig(a.config.Host)
		if err != nil {
			return err
		}
		controllers := host.CoreV1().ReplicationControllers(a.config.HostNamespace)
		errs = append(errs, watchKind(ctx, a, controllers, a.onController))
	}
	return errors.Join(errs...)
}
