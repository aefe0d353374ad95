// Package volumes plays a storage provisioner: every claim gets a volume, behind which there is nothing.
package volumes

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/simulator/internal/platform/control"
)

// Controller provisions volumes.
type Controller struct {
	env     control.Env
	claims  cache.Store
	classes storagelisters.StorageClassLister
}

// New returns a Controller.
func New(env control.Env) *Controller {
	return &Controller{env, env.Informers.Core().V1().PersistentVolumeClaims().Informer().GetStore(), env.Informers.Storage().V1().StorageClasses().Lister()}
}

// Sync makes a volume for each claim that is due one. Kubernetes then binds the two.
func (c *Controller) Sync(ctx context.Context) (errs error) {
	for _, object := range c.claims.List() {
		claim := object.(*corev1.PersistentVolumeClaim)
		if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil || c.waitsForConsumer(claim) {
			continue
		}
		_, err := c.env.Client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID)},
			Spec: corev1.PersistentVolumeSpec{
				ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
				Capacity:               corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
				AccessModes:            claim.Spec.AccessModes,
				VolumeMode:             claim.Spec.VolumeMode,
				StorageClassName:       volume.GetPersistentVolumeClaimClass(claim),
				PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/quotamark/nothing"}},
				// Any other policy would have Kubernetes delete that path.
				PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
			},
		}, metav1.CreateOptions{})
		errs = errors.Join(errs, control.Benign(err))
	}
	return errs
}

func (c *Controller) waitsForConsumer(claim *corev1.PersistentVolumeClaim) bool {
	class, err := c.classes.Get(volume.GetPersistentVolumeClaimClass(claim))
	return err == nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer &&
		class.Provisioner != volume.NotSupportedProvisioner && claim.Annotations[volume.AnnSelectedNode] == ""
}
