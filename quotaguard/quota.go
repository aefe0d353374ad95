package quotaguard

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/quotamark/quotamark/internal/resources"
)

const countPods corev1.ResourceName = "count/pods"

// Quota is a core ResourceQuota or a quota over several namespaces.
type Quota struct {
	// Object is where the quota came from. Only a core quota has a namespace.
	Object corev1.ObjectReference
	Spec   corev1.ResourceQuotaSpec
	// Selects picks a cluster quota's namespaces. It is nil for a core quota.
	Selects func(*corev1.Namespace) bool
}

// String names the quota for people.
func (q *Quota) String() string {
	if q.Selects == nil {
		return "quota " + q.Object.Namespace + "/" + q.Object.Name
	}
	return "cluster quota " + q.Object.Name
}

// limitedResource returns the node resource that a quota key limits, if any.
func limitedResource(key corev1.ResourceName) (corev1.ResourceName, bool) {
	if key == corev1.ResourcePods || key == countPods {
		return corev1.ResourcePods, true
	}
	name, isRequest := strings.CutPrefix(string(key), "requests.")
	isLimit := false
	if !isRequest {
		name, isLimit = strings.CutPrefix(name, "limits.")
	}
	switch resource := corev1.ResourceName(name); {
	case resource == corev1.ResourceCPU, resource == corev1.ResourceMemory, resource == corev1.ResourceEphemeralStorage:
		return resource, true
	case strings.HasPrefix(name, corev1.ResourceHugePagesPrefix):
		return resource, !isLimit
	default:
		return resource, isRequest && !corehelper.IsNativeResource(resource)
	}
}

// bound is a quota's tightest limit on one resource, and the key that sets it.
type bound struct {
	key  corev1.ResourceName
	hard int64
}

func (q *Quota) bounds() map[corev1.ResourceName]bound {
	bounds := map[corev1.ResourceName]bound{}
	for key, quantity := range q.Spec.Hard {
		resource, ok := limitedResource(key)
		if !ok {
			continue
		}
		hard := resources.RoundDown(key, quantity)
		if old, ok := bounds[resource]; !ok || hard < old.hard || (hard == old.hard && key > old.key) {
			bounds[resource] = bound{key, hard}
		}
	}
	return bounds
}
