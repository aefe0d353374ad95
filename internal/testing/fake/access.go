package fake

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// configMaps stores the ledger's ConfigMap. Like an API server, it rejects a write with a stale resourceVersion.
type configMaps struct{ *Cluster }

var configMapResource = corev1.Resource("configmaps")

func (c configMaps) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	defer c.lock()()
	if c.ledger == nil && c.failures[ReadLedger] == nil {
		return nil, apierrors.NewNotFound(configMapResource, name)
	}
	return c.ledger.DeepCopy(), c.failures[ReadLedger]
}

func (c configMaps) Create(
	ctx context.Context, next *corev1.ConfigMap, _ metav1.CreateOptions,
) (*corev1.ConfigMap, error) {
	return c.Update(ctx, next, metav1.UpdateOptions{})
}

func (c configMaps) Update(
	_ context.Context, next *corev1.ConfigMap, _ metav1.UpdateOptions,
) (*corev1.ConfigMap, error) {
	defer c.lock()()
	version := cmp.Or(c.ledger, &corev1.ConfigMap{}).ResourceVersion
	if err := c.failures[WriteLedger]; err != nil {
		return nil, err
	}
	if next.ResourceVersion != version {
		return nil, apierrors.NewConflict(configMapResource, next.Name, errors.New("it has changed"))
	}
	count, _ := strconv.Atoi(version) // 0 before the first write
	c.ledger = next.DeepCopy()
	c.ledger.ResourceVersion = strconv.Itoa(count + 1)
	return c.ledger.DeepCopy(), nil
}

// quotaReader implements access.QuotaReader. Read sees the live state, and Cached the state that may lag.
type quotaReader struct{ *Cluster }

func (r quotaReader) Watch(context.Context) {}

func (r quotaReader) Read(context.Context) source.Reading {
	defer r.lock()()
	return r.reading(&r.live)
}

func (r quotaReader) Cached(context.Context) source.Reading {
	defer r.lock()()
	return r.reading(r.cache())
}

// reading converts the quotas in from to namespaces and ResourceQuotas. The caller must hold the lock.
func (r quotaReader) reading(from *objects) source.Reading {
	reading := source.Reading{Health: map[string]error{"core": r.failures[ReadQuotas]}}
	for name, cores := range from.cores {
		reading.Namespaces = append(reading.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		reading.Quotas = append(reading.Quotas, source.Core(&corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "quota"},
			Spec:       corev1.ResourceQuotaSpec{Hard: Cores(cores)},
		}))
	}
	return reading
}

// cache implements access.Cache. Its Nodes may lag, but its pods never do.
type cache struct{ *Cluster }

func (c cache) Start(context.Context) error { return nil }

func (c cache) Nodes() []*corev1.Node {
	defer c.lock()()
	return c.Cluster.cache().sortedNodes()
}

func (c cache) ResourceSlices() []*resourceapi.ResourceSlice { return nil }

func (c cache) Fill(s *quotaguard.Snapshot) error {
	s.Nodes = c.Nodes()
	defer c.lock()()
	c.state.Fill(s)
	return c.failures[WatchPods]
}

// nodeReader implements access.NodeReader on the live state.
type nodeReader struct{ *Cluster }

func (r nodeReader) Names(_ context.Context, labelSelector string) (sets.Set[string], error) {
	defer r.lock()()
	selector, err := labels.Parse(labelSelector)
	if err != nil {
		return nil, err
	}
	names := sets.New[string]()
	for name, node := range r.live.nodes {
		if selector.Matches(labels.Set(node.Labels)) {
			names.Insert(name)
		}
	}
	return names, r.failures[ListNodes]
}

func (r nodeReader) Get(_ context.Context, name string) (*corev1.Node, error) {
	defer r.lock()()
	if node := r.live.nodes[name]; node != nil {
		return node, nil
	}
	return nil, apierrors.NewNotFound(corev1.Resource("nodes"), name)
}

// patcher implements access.Patcher. If PatchPod fails with Forbidden, it also reports that it may not patch pods.
type patcher struct{ *Cluster }

func (p patcher) MayPatchPods(context.Context) (bool, error) {
	defer p.lock()()
	return !apierrors.IsForbidden(p.failures[PatchPod]), nil
}

func (p patcher) Tolerate(_ context.Context, pod *quotaguard.Pod, taint corev1.Taint) error {
	defer p.lock()()
	if err := p.failures[PatchPod]; err != nil {
		return err
	}
	patched := p.pods[pod.String()].DeepCopy()
	patched.Spec.Tolerations = append(patched.Spec.Tolerations, corev1.Toleration{Key: taint.Key, Value: taint.Value})
	p.setPod(patched)
	return nil
}

func (p patcher) RemoveTaint(_ context.Context, node *corev1.Node, key string) error {
	patched := node.DeepCopy()
	hasKey := func(taint corev1.Taint) bool { return taint.Key == key }
	patched.Spec.Taints = slices.DeleteFunc(patched.Spec.Taints, hasKey)
	p.SetNode(patched)
	return nil
}
