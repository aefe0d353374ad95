package source

import (
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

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

// ClusterKinds lists the supported kinds.
func ClusterKinds() []ClusterKind { return []ClusterKind{kubeSphere, openShift} }

// clusterQuota is what each kind's Type implements, by pointer.
type clusterQuota interface {
	metav1.Object
	limits() corev1.ResourceQuotaSpec
	selector() (func(*corev1.Namespace) bool, error)
}

// envelope holds the fields that every kind has.
type envelope struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            json.RawMessage `json:"status"`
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
	return quotaguard.Quota{
		Object:  corev1.ObjectReference{APIVersion: k.Resource.GroupVersion().String(), Kind: k.Kind, Name: object.GetName(), UID: object.GetUID()},
		Spec:    object.limits(),
		Selects: selects,
	}, nil
}
