package manifest

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/resources"
)

const (
	// RancherQuotaAnnotation holds a namespace's quota as JSON, from which Rancher creates a ResourceQuota.
	RancherQuotaAnnotation = "field.cattle.io/resourceQuota"
	// rancherQuotaLabel marks that ResourceQuota. Rancher gives it a random name that starts with default-.
	rancherQuotaLabel = "resourcequota.management.cattle.io/default-resource-quota"
	// rancherQuotaName is the name of the ResourceQuota that the Reader derives from the annotation.
	rancherQuotaName = "default-rancher"
)

// rancherKeys maps each field of the annotation's limit to the resource name in a ResourceQuota.
var rancherKeys = map[string]corev1.ResourceName{
	"pods": "pods", "services": "services", "secrets": "secrets", "configMaps": "configmaps",
	"replicationControllers": "replicationcontrollers", "persistentVolumeClaims": "persistentvolumeclaims",
	"servicesNodePorts": "services.nodeports", "servicesLoadBalancers": "services.loadbalancers",
	"requestsCpu": "requests.cpu", "requestsMemory": "requests.memory", "requestsStorage": "requests.storage",
	"limitsCpu": "limits.cpu", "limitsMemory": "limits.memory",
}

// rancherQuotas tracks the namespaces whose quota appears in the files only as Rancher's annotation.
type rancherQuotas struct {
	// annotated holds the Namespaces with the annotation whose quota has not been derived yet.
	annotated []*Object
	// covered holds the namespaces for which the files have the ResourceQuota itself, as a dump does.
	covered sets.Set[string]
}

// observe records an object if it is a Namespace with Rancher's annotation, or a ResourceQuota that Rancher created.
func (q *rancherQuotas) observe(o *Object) {
	if o.Group != corev1.GroupName {
		return
	}
	switch {
	case o.Kind == "Namespace" && o.Text("metadata", "annotations", RancherQuotaAnnotation) != "":
		q.annotated = append(q.annotated, o)
	case o.Kind == "ResourceQuota" && o.Text("metadata", "labels", rancherQuotaLabel) != "":
		if q.covered == nil {
			q.covered = sets.New[string]()
		}
		q.covered.Insert(o.Namespace)
	}
}

// deriveRancherQuotas calls each with the ResourceQuota that Rancher would create for every annotated namespace read so
// far, unless the files already have that quota.
func (r *Reader) deriveRancherQuotas(each func(*Object) error) error {
	kind := corev1.SchemeGroupVersion.WithKind("ResourceQuota")
	namespaces := r.rancher.annotated
	r.rancher.annotated = nil
	for _, namespace := range namespaces {
		if r.rancher.covered.Has(namespace.Name) || (r.Wants != nil && !r.Wants(kind)) {
			continue
		}
		hard, err := rancherLimits(namespace)
		if err != nil {
			return err
		}
		if len(hard) == 0 {
			continue
		}
		quota := &corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: hard}, ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace.Name, Name: rancherQuotaName, Labels: map[string]string{rancherQuotaLabel: "true"},
		}}
		quota.SetGroupVersionKind(kind)
		object := &Object{GroupVersionKind: kind, Namespace: quota.Namespace, Name: quota.Name}
		object.JSON, err = json.Marshal(quota)
		if err != nil {
			return err
		}
		object.document, err = namespace.document.Derive(object.JSON)
		if err != nil {
			return err
		}
		if err := each(object); err != nil {
			return err
		}
	}
	return nil
}

// rancherLimits parses a namespace's RancherQuotaAnnotation into hard limits. A named field, such as requestsCpu,
// overrides the same resource in the map "extended".
func rancherLimits(namespace *Object) (corev1.ResourceList, error) {
	fail := func(format string, args ...any) (corev1.ResourceList, error) {
		return nil, namespace.Errorf("metadata.annotations["+RancherQuotaAnnotation+"]", format, args...)
	}
	meta, err := As[metav1.PartialObjectMetadata](namespace)
	if err != nil {
		return nil, err
	}
	var annotation struct{ Limit map[string]json.RawMessage }
	decoder := json.NewDecoder(strings.NewReader(meta.Annotations[RancherQuotaAnnotation]))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&annotation); err != nil {
		return fail(`want JSON such as {"limit":{"requestsCpu":"16"}}: %v`, err)
	}
	texts := resources.TextList{}
	// The map of extended resources has had both names in Rancher.
	for _, field := range []string{"extended", "anyOther"} {
		if value := annotation.Limit[field]; value != nil {
			if err := json.Unmarshal(value, &texts); err != nil {
				return fail(`limit.%s: want a map such as {"requests.nvidia.com/gpu":"8"}`, field)
			}
		}
		delete(annotation.Limit, field)
	}
	hard, err := texts.Parse("limit.extended")
	if err != nil {
		return fail("%v", err)
	}
	for _, field := range slices.Sorted(maps.Keys(annotation.Limit)) {
		key, known := rancherKeys[field]
		if !known {
			return fail("limit.%s is unknown; write a field such as requestsCpu, or put it under extended", field)
		}
		var text resources.Text
		if err := json.Unmarshal(annotation.Limit[field], &text); err != nil {
			return fail("limit.%s: %v", field, err)
		}
		if text == "" || text == "null" {
			continue
		}
		hard[key], err = text.Parse()
		if err != nil {
			return fail("limit.%s: %v", field, err)
		}
	}
	return hard, nil
}
