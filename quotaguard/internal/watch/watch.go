// Package watch keeps the cached half of a snapshot: pods, Nodes, DaemonSets and
// storage objects, trimmed to what the rules read.
package watch

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/rbac"
	"github.com/quotamark/quotamark/quotaguard"
)

// Cache watches a cluster.
type Cache struct {
	pods, nodes, daemonSets, claims, classes, volumes, csiNodes *feed
}

// cachedPod gives a Pod the metadata that an informer needs.
type cachedPod struct {
	metav1.ObjectMeta
	pod *quotaguard.Pod
}

// New returns a Cache that is not yet started.
func New(client kubernetes.Interface) *Cache {
	var reader quotaguard.PodReader
	c := &Cache{
		pods: newFeed(client.CoreV1().RESTClient(), "pods", &corev1.Pod{}, func(object any) (any, error) {
			pod, ok := object.(*corev1.Pod)
			if !ok {
				return object, nil
			}
			meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion}
			read, _ := reader.Read(pod) // Fill leaves out the finished ones
			return &cachedPod{meta, read}, nil
		}),
		daemonSets: newFeed(client.AppsV1().RESTClient(), "daemonsets", &appsv1.DaemonSet{}, dropManagedFields),
		claims:     newFeed(client.CoreV1().RESTClient(), "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, dropManagedFields),
		classes:    newFeed(client.StorageV1().RESTClient(), "storageclasses", &storagev1.StorageClass{}, dropManagedFields),
		nodes:      newFeed(client.CoreV1().RESTClient(), "nodes", &corev1.Node{}, trimNode),
		volumes:    newFeed(client.CoreV1().RESTClient(), "persistentvolumes", &corev1.PersistentVolume{}, dropManagedFields),
		csiNodes:   newFeed(client.StorageV1().RESTClient(), "csinodes", &storagev1.CSINode{}, dropManagedFields),
	}
	c.volumes.optional = &rbac.Optional{
		Permission: "list and watch persistentvolumes",
		Without:    "a volume's zone does not constrain its pod",
	}
	c.csiNodes.optional = &rbac.Optional{
		Permission: "list and watch csinodes.storage.k8s.io",
		Without:    "a node's volume attach limit is not known",
	}
	return c
}

func trimNode(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion, Labels: node.Labels},
		Spec:       corev1.NodeSpec{Taints: node.Spec.Taints},
		Status: corev1.NodeStatus{
			Capacity:    node.Status.Capacity,
			Allocatable: node.Status.Allocatable,
			Conditions:  []corev1.NodeCondition{placement.ReadyCondition(node)},
		},
	}, nil
}

// Nodes lists all Nodes.
func (c *Cache) Nodes() []*corev1.Node { return list[corev1.Node](c.nodes) }

func dropManagedFields(object any) (any, error) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	return object, nil
}

func (c *Cache) feeds() []*feed {
	return []*feed{c.pods, c.nodes, c.daemonSets, c.claims, c.classes, c.volumes, c.csiNodes}
}

// Start runs the watches until ctx ends, and returns once they have synced.
func (c *Cache) Start(ctx context.Context) error {
	for _, f := range c.feeds() {
		go f.informer.RunWithContext(ctx)
	}
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		for _, f := range c.feeds() {
			// Waiting does not mend a missing right.
			if err := f.err(); apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
				return false, err
			}
			if !f.informer.HasSynced() && !f.isDenied() {
				return false, nil
			}
		}
		return true, nil
	})
}

// Fill puts the cached objects into a snapshot. It fails while a watch is down,
// since the objects may then be old.
func (c *Cache) Fill(s *quotaguard.Snapshot) error {
	pods := c.pods.informer.GetStore().List()
	s.Pods = make([]*quotaguard.Pod, 0, len(pods))
	for _, object := range pods {
		if pod := object.(*cachedPod).pod; pod != nil {
			s.Pods = append(s.Pods, pod)
		}
	}
	s.DaemonSets = list[appsv1.DaemonSet](c.daemonSets)
	s.Claims = list[corev1.PersistentVolumeClaim](c.claims)
	s.StorageClasses = list[storagev1.StorageClass](c.classes)
	s.Nodes = c.Nodes()
	s.Volumes = list[corev1.PersistentVolume](c.volumes)
	s.CSINodes = list[storagev1.CSINode](c.csiNodes)
	for _, f := range c.feeds() {
		if err := f.err(); err != nil {
			return err
		}
	}
	return nil
}

func list[T any](f *feed) (typed []*T) {
	if f.isDenied() {
		return nil
	}
	for _, object := range f.informer.GetStore().List() {
		typed = append(typed, object.(*T))
	}
	return typed
}
