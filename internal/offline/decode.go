package offline

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/workload"
)

// policyDecoders holds the built-in kinds that a Policy is made from.
var policyDecoders = map[schema.GroupVersionKind]func(*manifest.Object) (metav1.Object, error){
	corev1.SchemeGroupVersion.WithKind("Namespace"):             decodeAs[corev1.Namespace],
	corev1.SchemeGroupVersion.WithKind("LimitRange"):            decodeAs[corev1.LimitRange],
	corev1.SchemeGroupVersion.WithKind("PersistentVolume"):      decodeVolume,
	corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"): decodeAs[corev1.PersistentVolumeClaim],
	storagev1.SchemeGroupVersion.WithKind("StorageClass"):       decodeAs[storagev1.StorageClass],
	schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"):   decodeAs[schedulingv1.PriorityClass],
	nodev1.SchemeGroupVersion.WithKind("RuntimeClass"):          decodeAs[nodev1.RuntimeClass],
}

func decodeAs[T any, P interface {
	*T
	metav1.Object
}](o *manifest.Object) (metav1.Object, error) {
	object, err := manifest.As[T](o)
	if err != nil {
		return nil, err
	}
	return P(object), nil
}

// decodeVolume makes a new volume Available, as its controller would. Only such a volume can be bound.
func decodeVolume(o *manifest.Object) (metav1.Object, error) {
	volume, err := manifest.As[corev1.PersistentVolume](o)
	if err != nil {
		return nil, err
	}
	if volume.Status.Phase == "" {
		coredefaults.SetDefaults_PersistentVolume(volume)
		volume.Status.Phase = corev1.VolumeAvailable
	}
	return volume, nil
}

// IsPolicyKind reports whether DecodePolicy reads a kind.
func IsPolicyKind(kind schema.GroupVersionKind) bool {
	_, isLimit := manifest.SourceKind(kind)
	return isLimit || profile.Kind.Is(kind) || policyDecoders[kind] != nil
}

// DecodePolicy decodes an object for NewPolicy. It returns nil for a kind that affects no pod's admission or
// placement.
func DecodePolicy(o *manifest.Object) (metav1.Object, error) {
	if kind, isLimit := manifest.SourceKind(o.GroupVersionKind); isLimit {
		return o.AsQuotaObject(kind)
	}
	if profile.Kind.Is(o.GroupVersionKind) {
		return decodeAs[profile.Profile](o)
	}
	if decode := policyDecoders[o.GroupVersionKind]; decode != nil {
		return decode(o)
	}
	return nil, nil
}

// DecodeWorkload decodes a Pod, a DaemonSet or a kind in the table of workloads. It returns nil for any other kind.
func DecodeWorkload(o *manifest.Object) (*workload.Workload, error) {
	switch {
	case workload.Pod.Is(o.GroupVersionKind):
		pod, err := manifest.As[corev1.Pod](o)
		if err != nil {
			return nil, err
		}
		return workload.FromPod(pod), nil
	case workload.DaemonSet.Is(o.GroupVersionKind):
		daemonSet, err := manifest.As[appsv1.DaemonSet](o)
		if err != nil {
			return nil, err
		}
		return workload.FromDaemonSet(daemonSet), nil
	}
	return o.Workload()
}
