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

// Read keeps no reference to the pod.
func (r *Reader) Read(pod *corev1.Pod) Pod {
	trimmed := trim(pod)
	p := Pod{
		Namespace:   *r.namespaces.get(pod.Namespace, func() *string { return new(pod.Namespace) }),
		Terminating: pod.DeletionTimestamp != nil,
		Claims:      dra.RefsOf(pod),
		volumes:     trimVolumes(pod),
	}
	key, _ := trimmed.Marshal() // As keyOf, whose interface would move every pod to the heap.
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

// keyOf is equal for equal API objects.
func keyOf(object interface{ Marshal() ([]byte, error) }) string {
	data, _ := object.Marshal() // generated code, which sorts maps and has no way to fail
	return string(data)
}

// maxInterned bounds an interner. Starting afresh costs only some sharing.
const maxInterned = 20_000

// interner hands out one value for each key.
type interner[T any] struct {
	mu     sync.Mutex
	values map[string]*T
}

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
