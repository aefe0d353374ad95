// Package provisioner simulates a storage provisioner: each claim gets a PersistentVolume with no storage behind it.
package provisioner

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

type controller struct{ framework.Env }

// Setup adds the controller.
func Setup(env framework.Env) error {
	return env.Controller("provisioner").For(&corev1.PersistentVolumeClaim{}).
		Complete(reconcile.AsReconciler(env.Client, controller{env}))
}

// Reconcile creates a volume for an unbound claim. Kubernetes then binds the two.
func (c controller) Reconcile(ctx context.Context, claim *corev1.PersistentVolumeClaim) (reconcile.Result, error) {
	if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	if due, err := c.shouldProvision(ctx, claim); !due || err != nil {
		return reconcile.Result{}, err
	}
	err := c.Client.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID)},
		Spec: corev1.PersistentVolumeSpec{
			ClaimRef:         &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			Capacity:         corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:      claim.Spec.AccessModes,
			VolumeMode:       claim.Spec.VolumeMode,
			StorageClassName: volume.GetPersistentVolumeClaimClass(claim),
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				HostPath: &corev1.HostPathVolumeSource{Path: "/quotamark/nothing"},
			},
			// Any other policy would have Kubernetes delete that path.
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
		},
	})
	return reconcile.Result{}, client.IgnoreAlreadyExists(err)
}

// shouldProvision reports whether a claim should get its volume now. It should not if it waits for its first pod, or if
// its class has no provisioner. The class is read from the API server, because the cache may lack one that was applied
// in the same step.
func (c controller) shouldProvision(ctx context.Context, claim *corev1.PersistentVolumeClaim) (bool, error) {
	name := volume.GetPersistentVolumeClaimClass(claim)
	if name == "" || claim.Annotations[volume.AnnSelectedNode] != "" {
		return true, nil
	}
	var class storagev1.StorageClass
	if err := c.Manager.GetAPIReader().Get(ctx, client.ObjectKey{Name: name}, &class); err != nil {
		return true, client.IgnoreNotFound(err)
	}
	return ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer &&
		class.Provisioner != volume.NotSupportedProvisioner, nil
}
