package virtual

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

const countPods corev1.ResourceName = "count/pods"

// account is a quota, with what its pods use of it.
type account struct {
	*quotaguard.Quota
	// untold is namespaces, until the recorder has been told of them.
	namespaces, untold []string
	keys               []corev1.ResourceName
	used               corev1.ResourceList
	// enforced is false for a cluster quota whose webhook is down.
	enforced bool
}

// charge is what each pod of a class takes of one quota.
type charge struct {
	*account
	amounts corev1.ResourceList
}

func (c *Cluster) openAccounts() {
	c.accounts = nil
	c.usedChanged.take()
	for i := range c.limits.Quotas {
		q := &c.limits.Quotas[i]
		a := &account{Quota: q, keys: admission.PodQuota.Keys(q.Spec), used: corev1.ResourceList{}}
		a.enforced = q.Selects == nil || q.Object.GroupVersionKind().Group == capsule.Group ||
			ptr.Deref(c.Scenario.ClusterQuotaAdmission, true)
		for _, object := range c.limits.Namespaces {
			if object.Name == q.Object.Namespace || (q.Selects != nil && q.Selects(object)) {
				ns := c.namespaces[object.Name]
				a.namespaces, ns.accounts = append(a.namespaces, ns.Name), append(ns.accounts, a)
				if q.Selects != nil {
					c.tolerate(ns, ownerOfQuota(q))
				}
			}
		}
		c.accounts, a.untold = append(c.accounts, a), a.namespaces
		c.usedChanged.add(a)
		c.countUnplayed(target.Quota(q.String(), q.Spec.Hard, c.hasClaims))
	}
	for _, object := range c.limits.Namespaces {
		ns := c.namespaces[object.Name]
		c.chargeFinished(ns, ns.finished)
	}
	for _, p := range c.pods {
		c.charge(p.class, 1)
	}
	c.record(recorder.LimitsChanged{Queues: c.limits.Queues})
}

// chargesOf is worked out once for a class and a policy.
func (c *Cluster) chargesOf(k *class) []charge {
	if k.chargedAt == c.version {
		return k.charges
	}
	k.chargedAt, k.charges, k.incomplete = c.version, nil, nil
	for _, a := range k.namespace.accounts {
		if !admission.PodQuota.Covers(a.Spec, k.pod) {
			continue
		}
		k.charges = append(k.charges, charge{a, admission.QuotaUsage(admission.PodQuota, a.Quota, k.pod)})
		if a.enforced && k.incomplete == nil {
			k.incomplete = admission.PodQuota.CheckComplete(a.Quota, k.pod)
		}
	}
	return k.charges
}

// mayCreate plays admission for one more pod of a class. If that refuses it, the class keeps why.
func (c *Cluster) mayCreate(k *class) bool {
	charges := c.chargesOf(k)
	k.refusal = cmp.Or(k.invalid, k.incomplete)
	for _, each := range charges {
		if k.refusal == nil && each.enforced {
			k.refusal = admission.CheckQuota(each.Quota, each.keys, each.amounts, each.used)
		}
	}
	return k.refusal == nil
}

// quotaLine is equal for the sets of one class or, once they have been refused, for those that
// lack the same amount of one quota.
type quotaLine struct {
	class   *class
	account *account
	key     corev1.ResourceName
	amount  float64
}

func (c *Cluster) shortagesOf(k *class) (all []quotaLine) {
	for _, each := range c.chargesOf(k) {
		for i, key := range each.keys {
			if each.enforced && admission.CheckQuota(each.Quota, each.keys[i:i+1], each.amounts, each.used) != nil {
				amount := each.amounts[key]
				all = append(all, quotaLine{account: each.account, key: key, amount: amount.AsApproximateFloat64()})
			}
		}
	}
	return all
}

// charge adds one pod to its quotas or, with a sign of -1, takes it off.
func (c *Cluster) charge(k *class, sign int) {
	for _, each := range c.chargesOf(k) {
		for _, key := range each.keys {
			used := each.used[key].DeepCopy()
			if sign > 0 {
				used.Add(each.amounts[key])
			} else {
				used.Sub(each.amounts[key])
			}
			each.used[key] = used
		}
		c.usedChanged.add(each.account)
	}
}

// chargeFinished counts pods that have ended and still exist, which only one key does.
func (c *Cluster) chargeFinished(ns *namespace, pods int) {
	for _, a := range ns.accounts {
		if slices.Contains(a.keys, countPods) && len(a.Spec.Scopes) == 0 && a.Spec.ScopeSelector == nil {
			used := a.used[countPods].DeepCopy()
			used.Add(*resource.NewQuantity(int64(pods), resource.DecimalSI))
			a.used[countPods] = used
			c.usedChanged.add(a)
		}
	}
}
