package placement

import (
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/dra"
)

// Reader turns API pods into Pods that share their specs and labels. The zero value is ready.
type Reader struct {
	specs      interner[Spec]
	labels     interner[labels.Set]
	namespaces interner[string]
}

// Read converts an API pod. The result shares no mutable memory with it.
func (r *Reader) Read(pod *corev1.Pod) Pod {
	trimmed := trim(pod)
	p := Pod{
		Namespace:   *r.namespaces.get(pod.Namespace, func() *string { return new(pod.Namespace) }),
		Terminating: pod.DeletionTimestamp != nil,
		Claims:      dra.RefsOf(pod),
		volumes:     trimVolumes(pod),
	}
	// This does not call marshalKey, whose interface argument would move every trimmed pod to the heap.
	key, _ := trimmed.Marshal()
	p.Spec = r.specs.get(string(key), func() *Spec { return newSpec(trimmed.DeepCopy()) })
	p.labels = r.labels.get(labels.Set(pod.Labels).String(), func() *labels.Set {
		return new(labels.Set(maps.Clone(pod.Labels)))
	})
	_, p.Mirror = pod.Annotations[corev1.MirrorPodAnnotationKey]
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
		p.DaemonSet = owner.Name
	}
	return p
}

// marshalKey returns an API object's protobuf encoding, for use as a map key.
func marshalKey(object interface{ Marshal() ([]byte, error) }) string {
	data, _ := object.Marshal() // generated code, which sorts maps and has no way to fail
	return string(data)
}

// maxInterned bounds the size of an interner. A full one is emptied, which costs only some sharing.
const maxInterned = 20_000

// interner returns the same pointer for the same key, so that equal values share memory and compare quickly.
type interner[T any] struct {
	mu     sync.Mutex
	values map[string]*T
}

// get returns the value for a key, and calls build to create it if there is none.
func (in *interner[T]) get(key string, build func() *T) *T {
	in.mu.Lock()
	defer in.mu.Unlock()
	if known := in.values[key]; known != nil {
		return known
	}
	if in.values == nil || len(in.values) >= maxInterned {
		in.values = map[string]*T{}
	}
	value := build()
	in.values[key] = value
	return value
}
