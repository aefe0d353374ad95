package access

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/kube/watch"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/quotaguard"
)

// watchCache implements Cache with watches on an API server. It keeps only what the guard reads.
type watchCache struct {
	feeds []*feed

	pods       podStore
	nodes      watch.Map[*corev1.Node]
	daemonSets watch.Map[*appsv1.DaemonSet]
	claims     watch.Map[*corev1.PersistentVolumeClaim]
	classes    watch.Map[*storagev1.StorageClass]
	volumes    watch.Map[*corev1.PersistentVolume]
	csiNodes   watch.Map[*storagev1.CSINode]

	volumeFeed, csiNodeFeed *feed

	devices  deviceCache
	requests requestCache
}

// newCache returns a cache with the feeds that are always needed. They do not run until Start.
func newCache(client kubernetes.Interface) *watchCache {
	c := &watchCache{}
	core, storage := client.CoreV1(), client.StorageV1()
	c.add("pods", watch.NewFeed(core.Pods(""), c.pods.read, &c.pods))
	c.add("nodes", watch.NewFeed(core.Nodes(), trimNode, &c.nodes))
	c.add("daemonsets", watch.NewFeed(client.AppsV1().DaemonSets(""), watch.Trim[*appsv1.DaemonSet], &c.daemonSets))
	c.add("persistentvolumeclaims",
		watch.NewFeed(core.PersistentVolumeClaims(""), watch.Trim[*corev1.PersistentVolumeClaim], &c.claims))
	c.add("storageclasses", watch.NewFeed(storage.StorageClasses(), watch.Trim[*storagev1.StorageClass], &c.classes))

	c.volumeFeed = c.add("persistentvolumes",
		watch.NewFeed(core.PersistentVolumes(), watch.Trim[*corev1.PersistentVolume], &c.volumes))
	c.volumeFeed.makeOptional("a volume's zone does not constrain its pod")
	c.csiNodeFeed = c.add("csinodes.storage.k8s.io",
		watch.NewFeed(storage.CSINodes(), watch.Trim[*storagev1.CSINode], &c.csiNodes))
	c.csiNodeFeed.makeOptional("a node's volume attach limit is not known")
	c.watchDevices(client)
	return c
}

// add registers a required feed and logs its errors. A failed streaming list is not logged, since the reflector falls
// back to a plain list.
func (c *watchCache) add(resource string, source *watch.Feed) *feed {
	f := &feed{Feed: source, resource: resource}
	f.OnError = func(ctx context.Context, verb string, err error) {
		if verb != "stream" && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot read from the API server", "verb", verb, "resource", resource)
		}
	}
	c.feeds = append(c.feeds, f)
	return f
}

// addMayBeAbsent registers an optional feed of a resource that a cluster may not serve.
func (c *watchCache) addMayBeAbsent(resource string, source *watch.Feed, without string) *feed {
	f := c.add(resource, source)
	f.mayBeAbsent = true
	f.makeOptional(without)
	return f
}

// trimNode keeps a Node's name, age, labels, provider ID, taints, cordon, resources and Ready condition.
func trimNode(node *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels, CreationTimestamp: node.CreationTimestamp},
		Spec: corev1.NodeSpec{
			ProviderID: node.Spec.ProviderID, Taints: node.Spec.Taints, Unschedulable: node.Spec.Unschedulable,
		},
		Status: corev1.NodeStatus{
			Capacity:    node.Status.Capacity,
			Allocatable: node.Status.Allocatable,
			Conditions:  []corev1.NodeCondition{placement.ReadyCondition(node)},
		},
	}
}

// Start runs the feeds, and waits until each has synced or is unavailable. It fails without waiting further if a
// request is unauthorized, or a required feed is forbidden.
func (c *watchCache) Start(ctx context.Context) error {
	for _, f := range c.feeds {
		go f.Run(ctx)
	}
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		for _, f := range c.feeds {
			// Waiting does not fix a missing RBAC permission.
			if err := f.failure(); apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
				return false, err
			}
			if !f.HasSynced() && !f.isUnavailable() {
				return false, nil
			}
		}
		return true, nil
	})
}

func (c *watchCache) Nodes() []*corev1.Node { return c.nodes.List() }

func (c *watchCache) ResourceSlices() []*resourceapi.ResourceSlice {
	return listOf(c.devices.sliceFeed, &c.devices.slices)
}

// Fill puts the cached objects into s, even if it then returns the error of a feed that is down.
func (c *watchCache) Fill(s *quotaguard.Snapshot) error {
	c.pods.state.Fill(s)
	s.Nodes = c.nodes.List()
	s.DaemonSets = c.daemonSets.List()
	s.Claims = c.claims.List()
	s.StorageClasses = c.classes.List()
	s.Volumes = listOf(c.volumeFeed, &c.volumes)
	s.CSINodes = listOf(c.csiNodeFeed, &c.csiNodes)
	c.devices.fill(&s.Devices)
	s.Requests = c.requests.list()
	for _, f := range c.feeds {
		if err := f.failure(); err != nil {
			return err
		}
	}
	return nil
}
