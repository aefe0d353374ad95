package source

import (
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/custom"
	"github.com/quotamark/quotamark/quotaguard"
)

// ClusterKind is a kind of quota that covers the namespaces which it selects.
type ClusterKind struct {
	// Name labels the source in metrics and errors.
	Name     string
	Resource schema.GroupVersionResource
	Kind     string
	// Type is the Go type that the kind's JSON is read into.
	Type reflect.Type
}

// ClusterKinds lists the kinds of which each object is one Quota. Kinds lists all that are read.
func ClusterKinds() []ClusterKind { return []ClusterKind{kubeSphere, openShift} }

// clusterQuota is what each kind's Type implements, by pointer.
type clusterQuota interface {
	metav1.Object
	// limits has the Spec, and how it counts a pod.
	limits() quotaguard.Quota
	selector() (func(*corev1.Namespace) bool, error)
}

// Parse reads one quota of this kind from its JSON.
func (k ClusterKind) Parse(data []byte) (quotaguard.Quota, error) {
	object := reflect.New(k.Type).Interface().(clusterQuota)
	if err := json.Unmarshal(data, object); err != nil {
		return quotaguard.Quota{}, fmt.Errorf("spec: %w", err)
	}
	selects, err := object.selector()
	if err != nil {
		return quotaguard.Quota{}, fmt.Errorf("spec.selector: %w", err)
	}
	quota := object.limits()
	quota.Selects = selects
	quota.Object = corev1.ObjectReference{
		APIVersion: k.Resource.GroupVersion().String(),
		Kind:       k.Kind,
		Name:       object.GetName(),
		UID:        object.GetUID(),
	}
	return quota, nil
}

// selectingQuota is an object of a ClusterKind.
type selectingQuota struct {
	metav1.ObjectMeta
	source string
	quota  quotaguard.Quota
}

func (k ClusterKind) source() source {
	kind := Kind{Type: k.Type, Kind: custom.Kind{
		Group: k.Resource.Group, Name: k.Kind, Plural: k.Resource.Resource, Versions: []string{k.Resource.Version},
	}}
	kind.decode = func(data []byte) (metav1.Object, error) {
		quota, err := k.Parse(data)
		return &selectingQuota{metav1.ObjectMeta{Name: quota.Object.Name}, k.Name, quota}, err
	}
	return source{name: k.Name, kinds: []Kind{kind}, add: func(r *Reading, in found) {
		for _, object := range custom.OfType[*selectingQuota](in.objects) {
			if object.source == k.Name {
				quota := object.quota
				quota.Object.Name = object.Name
				r.Quotas = append(r.Quotas, quota)
			}
		}
	}}
}
