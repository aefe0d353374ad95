package source

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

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
		Object: corev1.ObjectReference{
			APIVersion: k.Resource.GroupVersion().String(),
			Kind:       k.Kind,
			Name:       object.GetName(),
			UID:        object.GetUID(),
		},
		Spec:    object.limits(),
		Selects: selects,
	}, nil
}

func (k ClusterKind) parseObject(object *unstructured.Unstructured) *parsed {
	delete(object.Object, "status")
	p := &parsed{spec: fmt.Sprintf("%#v", object.Object["spec"])}
	data, err := object.MarshalJSON()
	if err == nil {
		p.quota, err = k.Parse(data)
	}
	if err != nil {
		p.err = fmt.Errorf("%s %s: %w", k.Kind, object.GetName(), err)
	}
	return p
}

// isAbsent reports whether a list error means that the kind is not installed. In doubt it returns false, which
// stops growth.
func (k ClusterKind) isAbsent(ctx context.Context, discovery rest.Interface, listErr error) bool {
	// Authorization comes before routing, so a kind that is not installed may answer 403.
	if apierrors.IsForbidden(listErr) {
		listErr = discovery.Get().AbsPath("/apis", k.Resource.Group, k.Resource.Version).Do(ctx).Error()
	}
	return apierrors.IsNotFound(listErr)
}
