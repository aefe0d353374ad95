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

// Companions creates, for each Node, an object that a real node would publish: a CSINode or a ResourceSlice. The Node
// owns this companion, so it is garbage collected with the Node.
type Companions struct {
	// nameFor returns the name of a Node's companion, or "" if it needs none.
	nameFor    func(*corev1.Node) string
	create     func(context.Context, *corev1.Node) error
	list       func(context.Context, metav1.ListOptions) (runtime.Object, error)
	permission *rbac.Optional

	mu sync.Mutex
	// done holds the Nodes whose companion is known to exist.
	done sets.Set[types.UID]
	// denied is set once a creation is forbidden, and stops further attempts until the next relist.
	denied bool
	// expiry is when EnsureAll next lists the companions. Only EnsureAll uses it, without the lock.
	expiry time.Time
}

// CSINodes returns Companions that create each Node's CSINode, as a kubelet would. With
// --enable-csi-node-aware-scheduling, cluster-autoscaler stops at a Node that has none.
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

// ResourceSlices returns Companions that create the ResourceSlice of each Node with devices, as a device driver would.
// groups, keyed by name, supplies the product name for a Node that has no annotation for it.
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

// needs reports whether to try to create a companion for the Node.
func (c *Companions) needs(node *corev1.Node) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.denied && !c.done.Has(node.UID) && c.nameFor(node) != ""
}

// Ensure creates a Node's companion, unless it needs none or is known to have one. A missing permission is logged once,
// and is not an error.
func (c *Companions) Ensure(ctx context.Context, node *corev1.Node) error {
	if !c.needs(node) {
		return nil
	}
	err := c.create(ctx, node)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case IgnoreAlreadyExists(err) == nil:
		c.done.Insert(node.UID)
	case apierrors.IsForbidden(err):
		c.denied = true
		c.permission.Missing(ctx)
	default:
		return fmt.Errorf("node %s: %w", node.Name, err)
	}
	return nil
}

// EnsureAll creates the missing companions, listing the existing ones at most once per companionTTL. This repairs a
// crash between the two creations or a deletion from outside, and is also the migration for Nodes that an earlier
// release created without a companion. Calls must not overlap.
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

// relist rebuilds done from the companions that exist, and clears denied. If listing is forbidden, it keeps what it
// already knew about the given Nodes.
func (c *Companions) relist(ctx context.Context, nodes []*corev1.Node) error {
	existing := sets.New[string]()
	done := sets.New[types.UID]()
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
	c.done = done
	c.denied = false
	return nil
}
