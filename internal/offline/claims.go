package offline

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	quotalib "k8s.io/apiserver/pkg/quota/v1"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
)

// claimAdmitter does to new volume claims what a cluster would: it gives them the default StorageClass, charges
// them to their quotas, and binds those that a provisioner or a ready-made volume would serve at once.
type claimAdmitter struct {
	snapshot   *quotaguard.Snapshot
	namespaces map[string]*corev1.Namespace
	// given holds the claims that the files have.
	given sets.Set[types.NamespacedName]
	// used is what claims use of each of the snapshot's quotas, by the quota's index.
	used []corev1.ResourceList
	// freeVolumes holds the ready-made volumes that no new claim has been bound to.
	freeVolumes []*corev1.PersistentVolume
}

// admitClaims charges the snapshot's claims that exist, and then admits its new ones. It changes them in place.
// The result goes on to admit the claims of StatefulSets.
func admitClaims(s *quotaguard.Snapshot, report *Diagnostics) *claimAdmitter {
	a := &claimAdmitter{
		snapshot:    s,
		namespaces:  make(map[string]*corev1.Namespace, len(s.Namespaces)),
		given:       sets.New[types.NamespacedName](),
		used:        make([]corev1.ResourceList, len(s.Quotas)),
		freeVolumes: slices.Clone(s.Volumes),
	}
	for _, ns := range s.Namespaces {
		a.namespaces[ns.Name] = ns
	}
	var proposed []*corev1.PersistentVolumeClaim
	for _, claim := range s.Claims {
		a.setDefaultClass(claim)
		a.given.Insert(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name})
		if claim.Status.Phase == "" && claim.UID == "" {
			proposed = append(proposed, claim)
		} else {
			a.charge(claim)
		}
	}
	for _, claim := range proposed {
		if err := a.admit(claim); err != nil {
			report.warnf("PersistentVolumeClaim %s would be rejected at admission: %v", klog.KObj(claim), err)
			leaveUnbound(claim)
		}
	}
	return a
}

// withClaimsFromTemplates returns a copy of a pod with the claims that some templates make for the replica of the
// given name. It adds the claims to the snapshot, unless the files have them already.
func (a *claimAdmitter) withClaimsFromTemplates(
	pod *corev1.Pod, name string, templates []corev1.PersistentVolumeClaim,
) (*corev1.Pod, error) {
	replica := *pod
	for _, template := range templates {
		claim := template.DeepCopy()
		claim.Namespace = pod.Namespace
		claim.Name = template.Name + "-" + name
		claim.Status.Phase = ""
		if !a.given.Has(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}) {
			a.setDefaultClass(claim)
			if err := a.admit(claim); err != nil {
				return nil, fmt.Errorf("its claim %s: %w", template.Name, err)
			}
			a.snapshot.Claims = append(a.snapshot.Claims, claim)
		}
		volume := corev1.Volume{Name: template.Name}
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
		replica.Spec.Volumes = workload.WithVolume(replica.Spec.Volumes, volume)
	}
	return &replica, nil
}

func (a *claimAdmitter) setDefaultClass(claim *corev1.PersistentVolumeClaim) {
	for _, class := range a.snapshot.StorageClasses {
		isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
		if isDefault && !volumehelper.PersistentVolumeClaimHasClass(claim) {
			claim.Spec.StorageClassName = &class.Name
		}
	}
}

// admit charges and binds a new claim. If a quota refuses the claim, it does neither.
func (a *claimAdmitter) admit(claim *corev1.PersistentVolumeClaim) error {
	for i, q := range a.quotasOf(claim) {
		requested := admission.QuotaUsage(admission.VolumeClaimQuota, q, claim)
		err := admission.CheckQuota(q, admission.VolumeClaimQuota.Keys(q.Spec), requested, a.used[i])
		if exceeded, isRefused := errors.AsType[*admission.QuotaExceededError](err); isRefused {
			// These are the words that the guard has for a pod.
			footprint := quotaguard.Footprint{
				Quota: q, Key: exceeded.Key, Hard: q.Spec.Hard[exceeded.Key], Used: exceeded.Used,
			}
			return errors.New(quotaguard.Limit{Footprint: footprint}.String())
		}
	}
	a.charge(claim)
	a.bind(claim)
	return nil
}

func (a *claimAdmitter) charge(claim *corev1.PersistentVolumeClaim) {
	for i, q := range a.quotasOf(claim) {
		a.used[i] = quotalib.Add(a.used[i], admission.QuotaUsage(admission.VolumeClaimQuota, q, claim))
	}
}

// quotasOf yields the quotas that cover a claim's namespace, each with its index.
func (a *claimAdmitter) quotasOf(claim *corev1.PersistentVolumeClaim) iter.Seq2[int, *quotaguard.Quota] {
	return func(yield func(int, *quotaguard.Quota) bool) {
		for i := range a.snapshot.Quotas {
			if q := &a.snapshot.Quotas[i]; q.Covers(a.namespaces[claim.Namespace]) && !yield(i, q) {
				return
			}
		}
	}
}

// bind binds a new claim, unless its class provisions nothing and no ready-made volume suits it.
// A claim that waits for its first consumer is left to placement.
func (a *claimAdmitter) bind(claim *corev1.PersistentVolumeClaim) {
	className := volumehelper.GetPersistentVolumeClaimClass(claim)
	class := &storagev1.StorageClass{}
	for _, known := range a.snapshot.StorageClasses {
		if known.Name == className {
			class = known
		}
	}
	isStatic := class.Provisioner == volumehelper.NotSupportedProvisioner
	waitsForPod := ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	switch {
	case claim.Spec.VolumeName != "":
	case isStatic && len(a.snapshot.Volumes) == 0:
		leaveUnbound(claim)
	case waitsForPod:
	default:
		// A volume whose selector or size cannot be read suits nothing.
		volume, _ := volumehelper.FindMatchingVolume(claim, a.freeVolumes, nil, nil, false, true)
		if volume != nil {
			i := slices.Index(a.freeVolumes, volume)
			a.freeVolumes = slices.Delete(a.freeVolumes, i, i+1)
			claim.Spec.VolumeName = volume.Name
		} else if !isStatic {
			claim.Status.Phase = corev1.ClaimBound
		}
	}
}

// leaveUnbound takes a claim's class away, so that placement finds nothing that could bind it.
func leaveUnbound(claim *corev1.PersistentVolumeClaim) {
	delete(claim.Annotations, corev1.BetaStorageClassAnnotation)
	claim.Spec.StorageClassName = new("")
	claim.Spec.VolumeName = ""
}
