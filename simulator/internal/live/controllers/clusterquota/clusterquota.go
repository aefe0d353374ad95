// Package clusterquota simulates the controllers of quotas that span namespaces. It writes the status of KubeSphere's
// and OpenShift's quotas, and enforces those and Capsule's at admission.
package clusterquota

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
)

// Controller computes the usage of cluster quotas, and is their validating webhook. It is safe for concurrent use.
type Controller struct {
	env         framework.Env
	quotaLister *quotalister.Lister
	// kinds holds the kinds that count against a quota, by resource name.
	kinds map[string]*countedKind

	// admitting serializes admissions, so that each sees the earlier ones.
	admitting sync.Mutex
}

// countedKind is a kind of object that counts against quotas.
type countedKind struct {
	admission.QuotaEvaluator
	// item and items are an empty object and an empty list of the kind.
	item  client.Object
	items client.ObjectList
	// admitted holds the recently admitted objects, which the cache may not show yet. Controller.admitting guards it.
	admitted map[types.UID]admittedObject
}

// admittedObject is an object that the webhook has allowed, and the time at which it did.
type admittedObject struct {
	client.Object
	at time.Time
}

// New returns a Controller that counts pods, Services and PersistentVolumeClaims.
func New(env framework.Env, quotas *quotalister.Lister) *Controller {
	kind := func(evaluator quota.Evaluator, item client.Object, items client.ObjectList) *countedKind {
		return &countedKind{
			QuotaEvaluator: admission.QuotaEvaluator{Evaluator: evaluator},
			item:           item,
			items:          items,
			admitted:       map[types.UID]admittedObject{},
		}
	}
	return &Controller{env: env, quotaLister: quotas, kinds: map[string]*countedKind{
		"pods":     kind(admission.PodQuota.Evaluator, &corev1.Pod{}, &corev1.PodList{}),
		"services": kind(core.NewServiceEvaluator(nil), &corev1.Service{}, &corev1.ServiceList{}),
		"persistentvolumeclaims": kind(core.NewPersistentVolumeClaimEvaluator(nil),
			&corev1.PersistentVolumeClaim{}, &corev1.PersistentVolumeClaimList{}),
	}}
}

func (k *countedKind) newItem() client.Object { return k.item.DeepCopyObject().(client.Object) }

// list returns the cached objects of some namespaces, which must not be changed.
func (k *countedKind) list(
	ctx context.Context, cache client.Reader, namespaces ...string,
) (all []client.Object, _ error) {
	for _, namespace := range namespaces {
		list := k.items.DeepCopyObject().(client.ObjectList)
		if err := cache.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		items, err := meta.ExtractList(list)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			all = append(all, item.(client.Object))
		}
	}
	return all, nil
}
