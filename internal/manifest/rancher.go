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
	// RancherQuotaAnnotation holds a namespace's quota as JSON, from which Rancher makes a ResourceQuota.
	RancherQuotaAnnotation = "field.cattle.io/resourceQuota"
	// rancherQuotaLabel marks that ResourceQuota. Rancher gives it a random name that starts with default-.
	rancherQuotaLabel = "resourcequota.management.cattle.io/default-resource-quota"
	rancherQuotaName  = "default-rancher"
)

// rancherKeys holds the key of a ResourceQuota for each field of Rancher's limit.
var rancherKeys = map[string]corev1.ResourceName{
	"pods": "pods", "services": "services", "secrets": "secrets", "configMaps": "configmaps",
	"replicationControllers": "replicationcontrollers", "persistentVolumeClaims": "persistentvolumeclaims",
	"servicesNodePorts": "services.nodeports", "servicesLoadBalancers": "services.loadbalancers",
	"requestsCpu": "requests.cpu", "requestsMemory": "requests.memory", "requestsStorage": "requests.storage",
	"limitsCpu": "limits.cpu", "limitsMemory": "limits.memory",
}

// rancherQuotas finds the namespaces whose quota the files have only as an annotation.
type rancherQuotas struct {
	annotated []*Object
	// covered holds the namespaces for which the files have the ResourceQuota itself, as a dump does.
	covered sets.Set[string]
}

func (q *rancherQuotas) observe(o *Object) {
	switch {
	case o.Group != "":
	case o.Kind == "Namespace" && o.Text("metadata", "annotations", RancherQuotaAnnotation) != "":
		q.annotated = append(q.annotated, o)
	case o.Kind == "ResourceQuota" && o.Text("metadata", "labels", rancherQuotaLabel) != "":
		if q.covered == nil {
			q.covered = sets.New[string]()
		}
		q.covered.Insert(o.Namespace)
	}
}

// deriveRancherQuotas calls each with the ResourceQuotas that Rancher would add to the namespaces read so far.
func (r *Reader) deriveRancherQuotas(each func(*Object) error) error {
	namespaces, kind := r.rancher.annotated, corev1.SchemeGroupVersion.WithKind("ResourceQuota")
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
		if object.JSON, err = json.Marshal(quota); err != nil {
			return err
		}
		if object.document, err = namespace.document.Derive(object.JSON); err != nil {
			return err
		}
		if err := each(object); err != nil {
			return err
		}
	}
	return nil
}

// rancherLimits reads a namespace's annotation. A field of its own wins over the same key in the map extended.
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
	// Rancher has called the map by both names.
	for _, field := range []string{"extended", "anyOther"} {
		if value := annotation.Limit[field]; value != nil && json.Unmarshal(value, &texts) != nil {
			return fail(`limit.%s: want a map such as {"requests.nvidia.com/gpu":"8"}`, field)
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
		if hard[key], err = text.Parse(); err != nil {
			return fail("limit.%s: %v", field, err)
		}
	}
	return hard, nil
}
