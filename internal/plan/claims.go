package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	quotalib "k8s.io/apiserver/pkg/quota/v1"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/ptr"
)

var claimEvaluator = core.NewPersistentVolumeClaimEvaluator(nil)

// volumes is what the volume claims have taken so far.
type volumes struct {
	claims sets.Set[types.NamespacedName]
	// used follows the snapshot's quotas.
	used []corev1.ResourceList
	// free holds the ready-made volumes that no new claim has got.
	free []*corev1.PersistentVolume
}

// admitClaims charges the claims that exist, and then does to the new ones what the cluster would.
func (w *world) admitClaims() {
	s := &w.snapshot
	w.volumes = &volumes{sets.New[types.NamespacedName](), make([]corev1.ResourceList, len(s.Quotas)), nil}
	for _, volume := range s.Volumes {
		if volume = volume.DeepCopy(); volume.Status.Phase == "" {
			coredefaults.SetDefaults_PersistentVolume(volume)
			volume.Status.Phase = corev1.VolumeAvailable
		}
		w.volumes.free = append(w.volumes.free, volume)
	}
	var proposed []*corev1.PersistentVolumeClaim
	for _, claim := range s.Claims {
		w.defaultClass(claim)
		w.volumes.claims.Insert(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name})
		if claim.Status.Phase == "" && claim.UID == "" {
			proposed = append(proposed, claim)
		} else {
			_ = w.chargeClaim(claim, true) // it exists, whatever its quota says
		}
	}
	for _, claim := range proposed {
		if err := w.chargeClaim(claim, false); err != nil {
			w.warnf("PersistentVolumeClaim %s would be rejected at admission: %v", klog.KObj(claim), err)
			leaveUnbound(claim)
		} else {
			w.provision(claim)
		}
	}
}

// withOwnClaims returns one replica's pod, with the claims that its templates make for it.
func (w *world) withOwnClaims(load proposal, name string) (*corev1.Pod, error) {
	pod := new(*load.pod)
	for _, template := range load.claims {
		claim := template.DeepCopy()
		claim.Namespace, claim.Name, claim.Status.Phase = pod.Namespace, template.Name+"-"+name, ""
		if key := (types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}); !w.volumes.claims.Has(key) {
			w.defaultClass(claim)
			if err := w.chargeClaim(claim, false); err != nil {
				return nil, fmt.Errorf("its claim %s: %w", template.Name, err)
			}
			w.provision(claim)
			w.snapshot.Claims = append(w.snapshot.Claims, claim)
		}
		volume := corev1.Volume{Name: template.Name}
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
		pod.Spec.Volumes = append(slices.Clip(pod.Spec.Volumes), volume)
	}
	return pod, nil
}

func (w *world) defaultClass(claim *corev1.PersistentVolumeClaim) {
	for _, class := range w.snapshot.StorageClasses {
		isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
		if isDefault && !volumehelper.PersistentVolumeClaimHasClass(claim) {
			claim.Spec.StorageClassName = &class.Name
		}
	}
}

// chargeClaim fails, and charges nothing, if a quota would refuse a new claim.
func (w *world) chargeClaim(claim *corev1.PersistentVolumeClaim, exists bool) error {
	cost, _ := claimEvaluator.Usage(claim) // fails only for what is not a claim
	after := map[int]corev1.ResourceList{}
	for i := range w.snapshot.Quotas {
		q := &w.snapshot.Quotas[i]
		covers := q.Object.Namespace == claim.Namespace || (q.Selects != nil && q.Selects(w.namespace(claim.Namespace)))
		if !covers || len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil {
			continue
		}
		after[i] = quotalib.Add(w.volumes.used[i], cost)
		asked := quotalib.Mask(after[i], quotalib.ResourceNames(cost))
		if fits, passed := quotalib.LessThanOrEqual(asked, q.Spec.Hard); !fits && !exists {
			key := slices.Min(passed)
			used, hard := w.volumes.used[i][key], q.Spec.Hard[key]
			return fmt.Errorf("%s, %s: %s of %s taken", q, key, &used, &hard)
		}
	}
	for i, used := range after {
		w.volumes.used[i] = used
	}
	return nil
}

// provision binds a new claim, unless its class provisions nothing and no ready-made volume suits it.
// Placement binds one that waits for its pod.
func (w *world) provision(claim *corev1.PersistentVolumeClaim) {
	name, class := volumehelper.GetPersistentVolumeClaimClass(claim), &storagev1.StorageClass{}
	for _, known := range w.snapshot.StorageClasses {
		if known.Name == name {
			class = known
		}
	}
	isStatic := class.Provisioner == volumehelper.NotSupportedProvisioner
	waitsForPod := ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	switch {
	case claim.Spec.VolumeName != "":
	case isStatic && len(w.snapshot.Volumes) == 0:
		leaveUnbound(claim)
	case waitsForPod:
	default:
		// A volume whose selector or size cannot be read suits nothing.
		volume, _ := volumehelper.FindMatchingVolume(claim, w.volumes.free, nil, nil, false, true)
		if volume != nil {
			i := slices.Index(w.volumes.free, volume)
			w.volumes.free = slices.Delete(w.volumes.free, i, i+1)
			claim.Spec.VolumeName = volume.Name
		} else if !isStatic {
			claim.Status.Phase = corev1.ClaimBound
		}
	}
}

// leaveUnbound takes a claim's class away, so that placement finds nothing that could bind it.
func leaveUnbound(claim *corev1.PersistentVolumeClaim) {
	delete(claim.Annotations, corev1.BetaStorageClassAnnotation)
	claim.Spec.StorageClassName, claim.Spec.VolumeName = new(""), ""
}
