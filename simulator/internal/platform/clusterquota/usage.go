// Package clusterquota plays the controllers of KubeSphere's and OpenShift's
// quotas: their status, and admission across namespaces.
package clusterquota

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/simulator/internal/platform/control"
	"github.com/quotamark/quotamark/simulator/internal/platform/directory"
)

// Controller is safe for concurrent use.
type Controller struct {
	env       control.Env
	directory *directory.Directory
	// kinds holds what is counted, by resource.
	kinds map[string]*counted

	// admitting makes each admission see all before it.
	admitting sync.Mutex
}

type object interface {
	runtime.Object
	metav1.Object
}

// counted is a kind that quotas count.
type counted struct {
	quota.Evaluator
	cache   cache.Indexer
	newItem func() object
	// admitted holds what the cache may not show yet. It is guarded by admitting.
	admitted map[types.UID]admitted
}

type admitted struct {
	object
	at time.Time
}

// New returns a Controller.
func New(env control.Env, quotas *directory.Directory) *Controller {
	v1 := env.Informers.Core().V1()
	kind := func(evaluator quota.Evaluator, informer cache.SharedIndexInformer, newItem func() object) *counted {
		return &counted{evaluator, informer.GetIndexer(), newItem, map[types.UID]admitted{}}
	}
	return &Controller{env: env, directory: quotas, kinds: map[string]*counted{
		"pods":     kind(core.NewPodEvaluator(nil, clock.RealClock{}), v1.Pods().Informer(), func() object { return &corev1.Pod{} }),
		"services": kind(core.NewServiceEvaluator(nil), v1.Services().Informer(), func() object { return &corev1.Service{} }),
		"persistentvolumeclaims": kind(core.NewPersistentVolumeClaimEvaluator(nil), v1.PersistentVolumeClaims().Informer(),
			func() object { return &corev1.PersistentVolumeClaim{} }),
	}}
}

// cached lists a namespace's objects.
func (k *counted) cached(namespace string) (objects []object) {
	items, _ := k.cache.ByIndex(cache.NamespaceIndex, namespace) // the factory's informers all have it
	for _, item := range items {
		objects = append(objects, item.(object))
	}
	return objects
}

func (k *counted) keys(spec corev1.ResourceQuotaSpec) []corev1.ResourceName {
	return k.MatchingResources(quota.ResourceNames(spec.Hard))
}

func (k *counted) matches(spec corev1.ResourceQuotaSpec, o object) bool {
	matches, err := k.Matches(&corev1.ResourceQuota{Spec: spec, Status: corev1.ResourceQuotaStatus{Hard: spec.Hard}}, o)
	return matches && err == nil
}

// usage sums what objects take of a quota, with a zero for each key that they could.
func (k *counted) usage(spec corev1.ResourceQuotaSpec, objects ...object) corev1.ResourceList {
	used := corev1.ResourceList{}
	for _, key := range k.keys(spec) {
		used[key] = resource.Quantity{}
	}
	for _, o := range objects {
		if !k.matches(spec, o) {
			continue
		}
		own, _ := k.Usage(o) // fails only for an object of another kind
		for key, sum := range used {
			sum.Add(own[key])
			used[key] = sum
		}
	}
	return used
}
