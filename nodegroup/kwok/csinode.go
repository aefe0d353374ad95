package kwok

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	storageclient "k8s.io/client-go/kubernetes/typed/storage/v1"

	"github.com/quotamark/quotamark/internal/rbac"
	"github.com/quotamark/quotamark/nodegroup/internal/objects"
)

// csiNodeTTL is how long to cache that a CSINode exists, or that creating one is forbidden.
const csiNodeTTL = time.Minute

// csiNodes gives each Node the CSINode that a kubelet would. With
// --enable-csi-node-aware-scheduling, cluster-autoscaler stops at a Node that has none.
type csiNodes struct {
	client     storageclient.CSINodeInterface
	permission *rbac.Optional

	mu sync.Mutex
	// done holds the Nodes that need no call until expiry.
	done   sets.Set[types.UID]
	denied bool
	expiry time.Time
}

func newCSINodes(client storageclient.CSINodeInterface) *csiNodes {
	return &csiNodes{client: client, done: sets.New[types.UID](), permission: &rbac.Optional{
		Permission: "create csinodes.storage.k8s.io",
		Without:    "KWOK nodes get no CSINode, which --enable-csi-node-aware-scheduling needs",
	}}
}

func (c *csiNodes) needs(node *corev1.Node) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.denied && !c.done.Has(node.UID)
}

// ensure creates a Node's CSINode. The Node owns it, so it is garbage collected with the Node.
func (c *csiNodes) ensure(ctx context.Context, node *corev1.Node) error {
	if !c.needs(node) {
		return nil
	}
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}
	csiNode := &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: []metav1.OwnerReference{owner}},
	}
	_, err := c.client.Create(ctx, csiNode, metav1.CreateOptions{})

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case objects.IgnoreExists(err) == nil:
		c.done.Insert(node.UID)
	case apierrors.IsForbidden(err):
		c.denied = true
		c.permission.Missing(ctx)
	default:
		return fmt.Errorf("node %s: %w", node.Name, err)
	}
	return nil
}

// ensureAll creates missing CSINodes. One is missing if an older release made the Node, if the provider crashed
// between the two creations, or if someone deleted it.
func (c *csiNodes) ensureAll(ctx context.Context, nodes []*corev1.Node, now time.Time) error {
	if len(nodes) > 0 && now.After(c.expiry) {
		if err := c.relist(ctx, nodes); err != nil {
			return err
		}
		c.expiry = now.Add(csiNodeTTL)
	}
	for _, node := range nodes {
		if err := c.ensure(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

func (c *csiNodes) relist(ctx context.Context, nodes []*corev1.Node) error {
	list, err := c.client.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	// The gate warns of a missing permission to list. Creating may still be allowed.
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	existing, done := sets.New[string](), sets.New[types.UID]()
	for i := 0; err == nil && i < len(list.Items); i++ {
		existing.Insert(list.Items[i].Name)
	}
	for _, node := range nodes {
		if existing.Has(node.Name) || (err != nil && c.done.Has(node.UID)) {
			done.Insert(node.UID)
		}
	}
	c.done, c.denied = done, false
	return nil
}
