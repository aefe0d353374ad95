package access

import (
	"context"
	"fmt"
	"iter"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/kube/rbac"
	"github.com/quotamark/quotamark/internal/kube/watch"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/quotaguard"
)

// watchCache is the Cache of a real cluster. It keeps only what the rules read.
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

type feed struct {
	*watch.Feed
	resource string
	// optional is set if the feed may be forbidden. It then counts as empty, and keeps trying.
	optional bool
	// removable is set if the cluster may not serve the resource, which has the same effect.
	removable bool
}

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

func (f *feed) makeOptional(without string) {
	permission := &rbac.Optional{Permission: "list and watch " + f.resource, Without: without}
	logError := f.OnError
	f.optional = true
	f.OnError = func(ctx context.Context, verb string, err error) {
		if apierrors.IsForbidden(err) {
			permission.Missing(ctx)
		} else if !f.excuses(err) {
			logError(ctx, verb, err)
		}
	}
}

// addRemovable adds an optional feed of a resource that a cluster may not have.
func (c *watchCache) addRemovable(resource string, source *watch.Feed, without string) *feed {
	f := c.add(resource, source)
	f.removable = true
	f.makeOptional(without)
	return f
}

func (f *feed) excuses(err error) bool {
	return (f.optional && apierrors.IsForbidden(err)) || (f.removable && apierrors.IsNotFound(err))
}

// isDenied reports whether it counts as empty.
func (f *feed) isDenied() bool { return f.excuses(f.Err()) }

// listOf is empty while a feed is denied, whatever its store still holds.
func listOf[Item any](f *feed, store *watch.Map[Item]) []Item {
	if f == nil || f.isDenied() {
		return nil
	}
	return store.List()
}

func (f *feed) err() error {
	err := f.Err()
	if err == nil || f.excuses(err) {
		return nil
	}
	return fmt.Errorf("cannot watch %s: %w", f.resource, err)
}

func trimNode(node *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels},
		Spec:       corev1.NodeSpec{Taints: node.Spec.Taints},
		Status: corev1.NodeStatus{
			Capacity:    node.Status.Capacity,
			Allocatable: node.Status.Allocatable,
			Conditions:  []corev1.NodeCondition{placement.ReadyCondition(node)},
		},
	}
}

func (c *watchCache) Start(ctx context.Context) error {
	for _, f := range c.feeds {
		go f.Run(ctx)
	}
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		for _, f := range c.feeds {
			// Waiting does not fix a missing RBAC permission.
			if err := f.err(); apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
				return false, err
			}
			if !f.HasSynced() && !f.isDenied() {
				return false, nil
			}
		}
		return true, nil
	})
}

func (c *watchCache) Nodes() []*corev1.Node { return c.nodes.List() }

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
		if err := f.err(); err != nil {
			return err
		}
	}
	return nil
}

// podStore feeds a State. Its item is nil for a pod that has finished.
type podStore struct {
	reader quotaguard.PodReader
	state  quotaguard.State
}

func (s *podStore) read(pod *corev1.Pod) *quotaguard.Pod {
	read, _ := s.reader.Read(pod)
	return read
}

func (s *podStore) Update(key types.NamespacedName, pod *quotaguard.Pod) {
	if pod == nil {
		s.Delete(key)
		return
	}
	s.state.UpdatePod(pod)
}

func (s *podStore) Delete(key types.NamespacedName) { s.state.DeletePod(key.Namespace, key.Name) }

func (s *podStore) Replace(pods iter.Seq2[types.NamespacedName, *quotaguard.Pod]) {
	var live []*quotaguard.Pod
	for _, pod := range pods {
		if pod != nil {
			live = append(live, pod)
		}
	}
	s.state.ReplacePods(live)
}
