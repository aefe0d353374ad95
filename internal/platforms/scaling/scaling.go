// Package scaling reads HorizontalPodAutoscalers and KEDA's ScaledObjects, as far as they act without any load: each
// holds the replicas of its target within a range.
package scaling

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/platforms"
)

// The kinds of scaler.
var (
	HPAKind = platforms.Kind{
		Group: "autoscaling", Name: "HorizontalPodAutoscaler", Plural: "horizontalpodautoscalers",
		Versions: []string{"v2", "v1"}, Namespaced: true,
	}
	ScaledObjectKind = platforms.Kind{
		Group: "keda.sh", Name: "ScaledObject", Plural: "scaledobjects",
		Versions: []string{"v1alpha1"}, Namespaced: true,
	}
)

// IsScaler reports whether a kind is one of the kinds of scaler, in a version that is read.
func IsScaler(kind schema.GroupVersionKind) bool {
	return HPAKind.Is(kind) || ScaledObjectKind.Is(kind)
}

// Key identifies a scaler or its target.
type Key struct{ Group, Kind, Namespace, Name string }

// IsScalable reports whether the object is of a kind whose scaling is simulated.
func (k Key) IsScalable() bool {
	if k.Group == "" {
		return k.Kind == "ReplicationController"
	}
	return k.Group == "apps" && (k.Kind == "Deployment" || k.Kind == "StatefulSet" || k.Kind == "ReplicaSet")
}

// Object has the fields that are read of both kinds of scaler.
type Object struct {
	Spec struct {
		ScaleTargetRef struct {
			APIVersion string `json:"apiVersion"`
			Kind       string `json:"kind"`
			Name       string `json:"name"`
		} `json:"scaleTargetRef"`
		MinReplicas     *int32 `json:"minReplicas"`
		MaxReplicas     int32  `json:"maxReplicas"`
		MinReplicaCount int32  `json:"minReplicaCount"`
		MaxReplicaCount *int32 `json:"maxReplicaCount"`
	} `json:"spec"`
}

// Scaler is a HorizontalPodAutoscaler or a ScaledObject, with its defaults.
type Scaler struct {
	Key, Target Key
	Min, Max    int
}

// Scaler applies the defaults of the kind that key names.
func (o *Object) Scaler(key Key) *Scaler {
	s := &Scaler{Key: key, Min: int(ptr.Deref(o.Spec.MinReplicas, 1)), Max: int(o.Spec.MaxReplicas)}
	target := o.Spec.ScaleTargetRef
	if key.Kind == ScaledObjectKind.Name {
		s.Min = int(o.Spec.MinReplicaCount)
		s.Max = int(ptr.Deref(o.Spec.MaxReplicaCount, 100))
		target.APIVersion = cmp.Or(target.APIVersion, "apps/v1")
		target.Kind = cmp.Or(target.Kind, "Deployment")
	}
	group := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).Group
	s.Target = Key{group, target.Kind, key.Namespace, target.Name}
	return s
}

// HasValidRange reports whether a cluster would accept the minimum and the maximum.
func (s *Scaler) HasValidRange() bool { return s.Min >= 0 && s.Max >= max(s.Min, 1) }

// Clamp returns how many replicas the scaler gives a target that has some. An HPA leaves a target of 0 alone, since
// that is how a user turns it off.
func (s *Scaler) Clamp(replicas int) int {
	if replicas == 0 && s.Key.Kind == HPAKind.Name {
		return 0
	}
	return min(max(replicas, s.Min), s.Max)
}

// Set holds a cluster's scalers. The zero value is ready to use.
type Set struct {
	byKey    map[Key]*Scaler
	byTarget map[Key][]*Scaler
}

// Put adds a scaler, in place of any with the same key.
func (s *Set) Put(scaler *Scaler) {
	s.Delete(scaler.Key)
	if s.byKey == nil {
		s.byKey = map[Key]*Scaler{}
		s.byTarget = map[Key][]*Scaler{}
	}
	s.byKey[scaler.Key] = scaler
	s.byTarget[scaler.Target] = append(s.byTarget[scaler.Target], scaler)
}

// Delete removes the scaler with a key, if there is one.
func (s *Set) Delete(key Key) {
	old := s.byKey[key]
	if old == nil {
		return
	}
	delete(s.byKey, key)
	s.byTarget[old.Target] = slices.DeleteFunc(s.byTarget[old.Target], func(each *Scaler) bool { return each == old })
}

// DeleteNamespace removes the scalers of a namespace.
func (s *Set) DeleteNamespace(name string) {
	for key := range s.byKey {
		if key.Namespace == name {
			s.Delete(key)
		}
	}
}

// Clamp returns how many replicas the scalers give a target that has some. Of two that disagree, the later one wins.
func (s *Set) Clamp(target Key, replicas int) int {
	if !target.IsScalable() {
		return replicas
	}
	for _, scaler := range s.byTarget[target] {
		replicas = scaler.Clamp(replicas)
	}
	return replicas
}
