package kwok

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/internal/objects"
)

// KWOK manages the Nodes that have this annotation.
const (
	Annotation      = "kwok.x-k8s.io/node"
	AnnotationValue = "fake"
)

// Config holds the arguments of New.
type Config struct {
	// Cluster reaches the cluster in which KWOK runs.
	Cluster *rest.Config
	// Groups are the groups that this backend serves. Others are left alone.
	Groups []*nodegroup.Spec
}

// Backend creates Nodes for KWOK. It implements nodegroup.Backend.
type Backend struct {
	groups map[string]*nodegroup.Spec
	clock  clock.PassiveClock
	client kubernetes.Interface
	// nodeMetadata lists Nodes with a rate limiter of its own, so the gate never queues behind node creation.
	nodeMetadata             objects.Lister
	nodes                    objects.Store[corev1.Node]
	csiNodes, resourceSlices *objects.Companions

	// reconcileMu serializes Reconcile, and so guards resyncer and the companions' EnsureAll.
	reconcileMu sync.Mutex
	resyncer    objects.Resyncer
}

// New returns a Backend that is not yet started.
func New(config Config) (*Backend, error) {
	client, err := kubernetes.NewForConfig(config.Cluster)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfig(config.Cluster)
	if err != nil {
		return nil, err
	}
	// Companions have a rate limiter of their own too, so that they do not halve the rate of Nodes.
	companions, err := kubernetes.NewForConfig(config.Cluster)
	if err != nil {
		return nil, err
	}
	nodeMetadata := metadataClient.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
	return newBackend(config.Groups, client, nodeMetadata, companions, clock.RealClock{})
}

// newBackend sets up an informer of the Nodes that have a group label, but does not start it.
func newBackend(
	groups []*nodegroup.Spec, client kubernetes.Interface, nodeMetadata objects.Lister,
	companions kubernetes.Interface, clock clock.PassiveClock,
) (*Backend, error) {
	b := &Backend{
		groups:       map[string]*nodegroup.Spec{},
		clock:        clock,
		client:       client,
		nodeMetadata: nodeMetadata,
		csiNodes:     objects.CSINodes(companions.StorageV1().CSINodes()),
	}
	for _, group := range groups {
		b.groups[group.Name] = group
	}
	b.resourceSlices = objects.ResourceSlices(companions.ResourceV1().ResourceSlices(), b.groups)
	b.nodes.SharedIndexInformer = coreinformers.NewFilteredNodeInformer(client, 0,
		cache.Indexers{objects.ByGroup: objects.GroupIndex},
		func(options *metav1.ListOptions) { options.LabelSelector = nodegroup.GroupLabel })
	return b, b.nodes.SetTransform(objects.TrimNode)
}

// Start fills the cache.
func (b *Backend) Start(ctx context.Context) error {
	// An informer retries for ever, so ask once to learn of a missing permission.
	if _, err := b.nodeMetadata.List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return err
	}
	return objects.Run(ctx, b.nodes)
}

// isKWOKNode reports whether a Node has the annotation that makes KWOK manage it.
func isKWOKNode(meta *metav1.ObjectMeta) bool { return meta.Annotations[Annotation] == AnnotationValue }

// Instances lists a group's KWOK Nodes. Any other Node with the group's label is an error, since it counts against the
// quota and this backend must not delete it.
func (b *Backend) Instances(group string) (listed []nodegroup.Instance, err error) {
	for _, node := range b.nodes.Indexed(objects.ByGroup, group) {
		if !isKWOKNode(&node.ObjectMeta) {
			err = fmt.Errorf("node %s has the group's label, but is not a KWOK node; "+
				"delete it, or give the group another name", node.Name)
			continue
		}
		listed = append(listed, nodegroup.InstanceOf(node))
	}
	return listed, err
}

// GroupOf finds a node's group by its label.
func (b *Backend) GroupOf(nodeName string) (string, bool) {
	node := b.nodes.Get(nodeName)
	if node == nil || !isKWOKNode(&node.ObjectMeta) || b.groups[node.Labels[nodegroup.GroupLabel]] == nil {
		return "", false
	}
	return node.Labels[nodegroup.GroupLabel], true
}

// Remains reports whether the cache still holds the instance's Node.
func (b *Backend) Remains(instance nodegroup.Instance) bool {
	node := b.nodes.Get(instance.Name)
	return node != nil && ownsNode(node, instance)
}

// ownsNode reports whether a Node is a KWOK node of the instance's group.
func ownsNode(node *corev1.Node, instance nodegroup.Instance) bool {
	return isKWOKNode(&node.ObjectMeta) && objects.InGroup(node.Labels[nodegroup.GroupLabel], instance)
}

// List asks the API server for the groups' Nodes.
func (b *Backend) List(ctx context.Context, groups []string) (map[string]string, error) {
	return objects.List(ctx, b.nodeMetadata, groups, isKWOKNode)
}

// Create creates a Node, which KWOK then marks Ready, with its CSINode and its ResourceSlice.
func (b *Backend) Create(ctx context.Context, group *nodegroup.Spec, name string) error {
	node := group.Template(name)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, Annotation, AnnotationValue)
	node.Status.Conditions = nil
	node, err := b.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if err != nil {
		return objects.IgnoreAlreadyExists(err)
	}
	// The node exists even if these fail, and Reconcile tries again.
	_ = b.csiNodes.Ensure(ctx, node)
	_ = b.resourceSlices.Ensure(ctx, node)
	return nil
}

// Delete removes a Node, if it is a KWOK node of the instance's group.
func (b *Backend) Delete(ctx context.Context, instance nodegroup.Instance) error {
	nodes := b.client.CoreV1().Nodes()
	node, err := nodes.Get(ctx, instance.Name, metav1.GetOptions{})
	if err != nil || !ownsNode(node, instance) {
		return objects.IgnoreNotFound(err)
	}
	return objects.IgnoreNotFound(nodes.Delete(ctx, node.Name, objects.DeleteOptionsFor(node)))
}

// Reconcile migrates the labels of Nodes from an earlier release, resyncs the Nodes that are stuck while starting, and
// creates any missing CSINodes and ResourceSlices.
func (b *Backend) Reconcile(ctx context.Context) error {
	b.reconcileMu.Lock()
	defer b.reconcileMu.Unlock()
	var nodes []*corev1.Node
	var labelErr error
	for _, group := range b.groups {
		for _, node := range b.nodes.Indexed(objects.ByGroup, group.Name) {
			if !isKWOKNode(&node.ObjectMeta) || node.DeletionTimestamp != nil {
				continue
			}
			nodes = append(nodes, node)
			if labelErr == nil {
				labelErr = objects.MigrateTenantKindLabel(ctx, b.client.CoreV1().Nodes(), group, node)
			}
		}
	}
	return errors.Join(
		labelErr,
		b.resyncer.Resync(ctx, b.client.CoreV1().Nodes(), nodes, b.clock.Now()),
		b.csiNodes.EnsureAll(ctx, nodes, b.clock.Now()),
		b.resourceSlices.EnsureAll(ctx, nodes, b.clock.Now()),
	)
}
