// Package clusterquota plays the controllers of KubeSphere's and OpenShift's
// quotas: their status, and admission across namespaces, which Capsule's get too.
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

// Controller is safe for concurrent use.
type Controller struct {
	env       framework.Env
	directory *quotalister.Directory
	// kinds holds what is counted, by resource.
	kinds map[string]*counted

	// admitting serializes admissions, so that each sees the earlier ones.
	admitting sync.Mutex
}

// counted is a kind that quotas count.
type counted struct {
	admission.QuotaEvaluator
	item  client.Object
	items client.ObjectList
	// admitted holds what the cache may not show yet. It is guarded by admitting.
	admitted map[types.UID]admitted
}

type admitted struct {
	client.Object
	at time.Time
}

// New returns a Controller.
func New(env framework.Env, quotas *quotalister.Directory) *Controller {
	kind := func(evaluator quota.Evaluator, item client.Object, items client.ObjectList) *counted {
		return &counted{admission.QuotaEvaluator{Evaluator: evaluator}, item, items, map[types.UID]admitted{}}
	}
	return &Controller{env: env, directory: quotas, kinds: map[string]*counted{
		"pods":     kind(admission.PodQuota.Evaluator, &corev1.Pod{}, &corev1.PodList{}),
		"services": kind(core.NewServiceEvaluator(nil), &corev1.Service{}, &corev1.ServiceList{}),
		"persistentvolumeclaims": kind(core.NewPersistentVolumeClaimEvaluator(nil),
			&corev1.PersistentVolumeClaim{}, &corev1.PersistentVolumeClaimList{}),
	}}
}

func (k *counted) newItem() client.Object { return k.item.DeepCopyObject().(client.Object) }

// list returns the cached objects of some namespaces, which must not be changed.
func (k *counted) list(ctx context.Context, cache client.Reader, namespaces ...string) (all []client.Object, _ error) {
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
