package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	storageclient "k8s.io/client-go/kubernetes/typed/storage/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/kube/rbac"
	"github.com/quotamark/quotamark/nodegroup"
)

// companionTTL is how long to cache that a companion exists, or that creating one is forbidden.
const companionTTL = time.Minute

// Companions gives each Node an object that a real node would publish. The Node owns
// it, so it is garbage collected with the Node.
type Companions struct {
	// nameFor is empty for a Node that needs none.
	nameFor    func(*corev1.Node) string
	create     func(context.Context, *corev1.Node) error
	list       func(context.Context, metav1.ListOptions) (runtime.Object, error)
	permission *rbac.Optional

	mu sync.Mutex
	// done holds the Nodes that need no call until expiry.
	done   sets.Set[types.UID]
	denied bool
	expiry time.Time
}

// CSINodes makes what a kubelet would. With --enable-csi-node-aware-scheduling,
// cluster-autoscaler stops at a Node that has none.
func CSINodes(client storageclient.CSINodeInterface) *Companions {
	return &Companions{
		nameFor: (*corev1.Node).GetName,
		create: func(ctx context.Context, node *corev1.Node) error {
			owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}
			owned := metav1.ObjectMeta{Name: node.Name, OwnerReferences: []metav1.OwnerReference{owner}}
			_, err := client.Create(ctx, &storagev1.CSINode{ObjectMeta: owned}, metav1.CreateOptions{})
			return err
		},
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		permission: &rbac.Optional{
			Permission: "create csinodes.storage.k8s.io",
			Without:    "KWOK nodes get no CSINode, which --enable-csi-node-aware-scheduling needs",
		},
		done: sets.New[types.UID](),
	}
}

// ResourceSlices makes what a device driver would. groups is by name.
func ResourceSlices(client resourceclient.ResourceSliceInterface, groups map[string]*nodegroup.Spec) *Companions {
	sliceOf := func(node *corev1.Node) *resourceapi.ResourceSlice {
		group := cmp.Or(groups[node.Labels[nodegroup.GroupLabel]], &nodegroup.Spec{})
		return dra.SliceOf(node, cmp.Or(node.Annotations[dra.ProductAnnotation], group.Devices.Product))
	}
	return &Companions{
		nameFor: dra.SliceName,
		create: func(ctx context.Context, node *corev1.Node) error {
			_, err := client.Create(ctx, sliceOf(node), metav1.CreateOptions{})
			return err
		},
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		permission: &rbac.Optional{
			Permission: "create resourceslices.resource.k8s.io",
			Without:    "the nodes of a group with node.gpu.driver have no devices",
		},
		done: sets.New[types.UID](),
	}
}

func (c *Companions) needs(node *corev1.Node) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.denied && !c.done.Has(node.UID) && c.nameFor(node) != ""
}

// Ensure creates a Node's companion.
func (c *Companions) Ensure(ctx context.Context, node *corev1.Node) error {
	if !c.needs(node) {
		return nil
	}
	err := c.create(ctx, node)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case IgnoreExists(err) == nil:
		c.done.Insert(node.UID)
	case apierrors.IsForbidden(err):
		c.denied = true
		c.permission.Missing(ctx)
	default:
		return fmt.Errorf("node %s: %w", node.Name, err)
	}
	return nil
}

// EnsureAll creates the missing companions. One is missing if an older release made the Node, if the provider
// crashed between the two creations, or if someone deleted it. Its calls must not overlap.
func (c *Companions) EnsureAll(ctx context.Context, nodes []*corev1.Node, now time.Time) error {
	needsOne := func(node *corev1.Node) bool { return c.nameFor(node) != "" }
	if now.After(c.expiry) && slices.ContainsFunc(nodes, needsOne) {
		if err := c.relist(ctx, nodes); err != nil {
			return err
		}
		c.expiry = now.Add(companionTTL)
	}
	for _, node := range nodes {
		if err := c.Ensure(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

func (c *Companions) relist(ctx context.Context, nodes []*corev1.Node) error {
	existing, done := sets.New[string](), sets.New[types.UID]()
	list, err := c.list(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			existing.Insert(item.(metav1.Object).GetName())
			return nil
		})
	}
	// The gate warns of a missing permission to list. Creating may still be allowed.
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, node := range nodes {
		if existing.Has(c.nameFor(node)) || (err != nil && c.done.Has(node.UID)) {
			done.Insert(node.UID)
		}
	}
	c.done, c.denied = done, false
	return nil
}
