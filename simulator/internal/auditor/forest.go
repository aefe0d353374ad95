package auditor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// forest is Kueue's objects at one moment.
type forest struct {
	// specs holds them by kind and name, and members holds the keys of each cohort's queues and cohorts.
	specs   map[string]*kueueSpec
	members map[string][]string

	// These cache the results of quotasOf and chargesOfNode.
	quotas      map[memberResource]*memberQuotas
	nodeCharges map[groupInQueue][]queueCharge
	// lastCharges is kept only to save allocating a cohort's charges for each grant.
	lastCharges []queueCharge
}

// memberResource is a resource in one flavor, like Kueue's FlavorResource, of the queue or the cohort that has a key.
type memberResource struct {
	key, flavor string
	resource    corev1.ResourceName
}

type groupInQueue struct {
	group *nodegroup.Spec
	queue string
}

// findForests lists every state that the objects were in while the guard may have read them.
func (e *evidence) findForests() (forests []*forest) {
	moments := []time.Time{e.quotaTime.from}
	for _, versions := range e.kueue {
		for _, v := range versions {
			for _, at := range []time.Time{v.from, v.to.Add(time.Nanosecond)} {
				if at.After(e.quotaTime.from) && !at.After(e.quotaTime.to) {
					moments = append(moments, at)
				}
			}
		}
	}
	for _, at := range moments {
		forests = append(forests, e.forestAt(at))
	}
	return forests
}

func (e *evidence) forestAt(at time.Time) *forest {
	f := &forest{
		specs: map[string]*kueueSpec{}, members: map[string][]string{},
		quotas: map[memberResource]*memberQuotas{}, nodeCharges: map[groupInQueue][]queueCharge{},
	}
	for _, key := range slices.Sorted(maps.Keys(e.kueue)) {
		if specs := e.kueue.during(key, period{at, at}); len(specs) > 0 && specs[len(specs)-1] != nil {
			f.specs[key] = specs[len(specs)-1]
			f.members[f.parentOf(key)] = append(f.members[f.parentOf(key)], key)
		}
	}
	return f
}

func (f *forest) parentOf(key string) string {
	if spec := f.specs[key]; spec != nil {
		return spec.parent
	}
	return ""
}

// declaredQuota returns the quota that a queue or a cohort declares itself, or the zero value if it declares none.
func (f *forest) declaredQuota(of memberResource) kueueQuota {
	for _, group := range cmp.Or(f.specs[of.key], &kueueSpec{}).ResourceGroups {
		for _, flavor := range group.Flavors {
			for _, quota := range flavor.Resources {
				if flavor.Name == of.flavor && quota.Name == of.resource {
					return quota
				}
			}
		}
	}
	return kueueQuota{}
}

// memberQuotas is the quotas of a queue or a cohort, as Kueue defines them.
type memberQuotas struct {
	// subtree is its own quota plus all that its members lend, and local is the part of that which it does not lend.
	subtree, local int64
	// maxUsage is subtree plus what it may borrow.
	maxUsage int64
	// cohort is its cohort's quotas, or nil at the root. It is set once those have been worked out.
	cohort *memberQuotas
}

// linkedQuotasOf is like quotasOf, but also works out those of the cohorts above.
func (f *forest) linkedQuotasOf(of memberResource) *memberQuotas {
	if parent := f.parentOf(of.key); parent != "" {
		f.linkedQuotasOf(memberResource{parent, of.flavor, of.resource})
	}
	return f.quotasOf(of)
}

// quotasOf returns the quotas of a queue or a cohort, which must not be in a cycle.
func (f *forest) quotasOf(of memberResource) *memberQuotas {
	if known, found := f.quotas[of]; found {
		return known
	}
	declared := f.declaredQuota(of)
	q := &memberQuotas{subtree: amountOf(of.resource, declared.NominalQuota), maxUsage: maxAmount}
	for _, member := range f.members[of.key] {
		ofMember := f.quotasOf(memberResource{member, of.flavor, of.resource})
		ofMember.cohort = q
		q.subtree = plus(q.subtree, ofMember.subtree-ofMember.local)
	}
	if declared.LendingLimit != nil {
		q.local = max(q.subtree-amountOf(of.resource, *declared.LendingLimit), 0)
	}
	if declared.BorrowingLimit != nil {
		q.maxUsage = plus(q.subtree, amountOf(of.resource, *declared.BorrowingLimit))
	}
	f.quotas[of] = q
	return q
}
