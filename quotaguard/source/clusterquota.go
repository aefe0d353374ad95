package source

import (
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/quotaguard"
)

// clusterQuota is an object that is one quota over the namespaces which it selects.
type clusterQuota interface {
	metav1.Object
	// limits returns the quota's Spec, and how it counts a pod.
	limits() quotaguard.Quota
	// selector compiles the predicate that says which namespaces the quota covers.
	selector() (func(*corev1.Namespace) bool, error)
}

// parsedClusterQuota is a clusterQuota whose selector has been compiled.
type parsedClusterQuota struct {
	metav1.ObjectMeta
	quota quotaguard.Quota
}

// clusterQuotaSource returns the source for a kind of clusterQuota, whose Go type is T. An object that cannot be
// read fails the whole source, since it is not known which namespaces it would have selected.
func clusterQuotaSource[T any, P interface {
	*T
	clusterQuota
}](name string, kind platforms.Kind) source {
	apiVersion := kind.Resource().GroupVersion().String()
	decode := func(data []byte) (metav1.Object, error) {
		object := P(new(T))
		if err := json.Unmarshal(data, object); err != nil {
			return nil, fmt.Errorf("spec: %w", err)
		}
		selects, err := object.selector()
		if err != nil {
			return nil, fmt.Errorf("spec.selector: %w", err)
		}
		quota := object.limits()
		quota.Selects = selects
		quota.Object = corev1.ObjectReference{APIVersion: apiVersion, Kind: kind.Name, UID: object.GetUID()}
		return &parsedClusterQuota{metav1.ObjectMeta{Name: object.GetName()}, quota}, nil
	}
	add := func(r *Reading, in input) {
		for _, object := range platforms.OfType[*parsedClusterQuota](in.objects) {
			if quota := object.quota; quota.Object.APIVersion == apiVersion {
				// The reader of manifests may have set the name after decoding.
				quota.Object.Name = object.Name
				r.Quotas = append(r.Quotas, quota)
			}
		}
	}
	kinds := []Kind{{Kind: kind, Type: reflect.TypeFor[T](), IsClusterQuota: true, decode: decode}}
	return source{name: name, kinds: kinds, add: add}
}
