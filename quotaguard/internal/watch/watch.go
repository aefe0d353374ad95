// Package watch keeps the cached half of a snapshot: pods, DaemonSets, volume
// claims and storage classes, trimmed to what the rules read.
package watch

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/quotamark/quotamark/quotaguard"
)

// Cache watches a cluster.
type Cache struct {
	pods, daemonSets, claims, classes *feed
}

// cachedPod gives a Pod the metadata that an informer needs.
type cachedPod struct {
	metav1.ObjectMeta
	pod *quotaguard.Pod
}

// New returns a Cache that is not yet started.
func New(client kubernetes.Interface) *Cache {
	var reader quotaguard.PodReader
	return &Cache{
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
	}
}

func dropManagedFields(object any) (any, error) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	return object, nil
}

func (c *Cache) feeds() []*feed { return []*feed{c.pods, c.daemonSets, c.claims, c.classes} }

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
			if !f.informer.HasSynced() {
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
	for _, f := range c.feeds() {
		if err := f.err(); err != nil {
			return err
		}
	}
	return nil
}

func list[T any](f *feed) (typed []*T) {
	for _, object := range f.informer.GetStore().List() {
		typed = append(typed, object.(*T))
	}
	return typed
}

// feed is an informer that knows whether its last attempt to connect worked.
type feed struct {
	resource string
	informer cache.SharedIndexInformer
	failure  atomic.Pointer[error]
}

func newFeed(client cache.Getter, resource string, example runtime.Object, transform cache.TransformFunc) *feed {
	f := &feed{resource: resource}
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	f.informer = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			object, err := source.ListWithContext(ctx, options)
			f.failure.Store(&err)
			return object, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			w, err := source.WatchWithContext(ctx, options)
			f.failure.Store(&err)
			return w, err
		},
	}, example, 0, nil)
	_ = f.informer.SetTransform(transform) // fails only once the informer runs
	return f
}

func (f *feed) err() error {
	if err := f.failure.Load(); err != nil && *err != nil {
		return fmt.Errorf("cannot watch %s: %w", f.resource, *err)
	}
	return nil
}
