package quotaguard

import (
	"github.com/quotamark/quotamark/internal/resources"
)

// quotaAccount tracks what is used of one quota during an admission.
type quotaAccount struct {
	*parsedQuota
	// used is indexed like the quota's keys.
	used  []int64
	costs costTable
	// lastRefusal is shared by the pods that are refused for the same key. It is cleared whenever used changes.
	lastRefusal *Footprint
}

// costTable caches what one pod of each class costs, indexed like a podRule's keys. The cost is nil for a class that
// is outside the rule's scopes.
type costTable map[*podClass][]int64

func (acc *quotaAccount) podCost(class *podClass) []int64 {
	cost, known := acc.costs[class]
	if known {
		return cost
	}
	if acc.inScope(class) {
		for _, key := range acc.keys {
			cost = append(cost, class.chargedBy(acc.podRule).usage[key])
		}
	}
	acc.costs[class] = cost
	return cost
}

// claimCost returns what some claims cost against the i-th key. A quota with scopes matches no claim.
func (acc *quotaAccount) claimCost(i int, claims resources.Amounts) int64 {
	if len(acc.scopes) > 0 {
		return 0
	}
	return claims[acc.keys[i]]
}

func (acc *quotaAccount) chargePods(class *podClass, pods int) {
	acc.lastRefusal = nil
	for i, cost := range acc.podCost(class) {
		acc.used[i] = resources.Sum(acc.used[i], resources.Times(cost, pods))
	}
}

func (acc *quotaAccount) chargeClaims(claims resources.Amounts) {
	if claims == nil {
		return
	}
	acc.lastRefusal = nil
	for i := range acc.keys {
		acc.used[i] = resources.Sum(acc.used[i], acc.claimCost(i, claims))
	}
}

// check returns the limit that a pod would pass together with some claims, or nil if they fit.
func (acc *quotaAccount) check(class *podClass, claims resources.Amounts) *Footprint {
	if acc.refusesAll() {
		return &Footprint{Quota: acc.Quota}
	}
	for i, cost := range acc.podCost(class) {
		if claims != nil {
			cost = resources.Sum(cost, acc.claimCost(i, claims))
		}
		if cost > 0 && resources.Sum(acc.used[i], cost) > acc.hard[i] {
			return acc.refusal(i)
		}
	}
	return nil
}

// refusal returns the limit on the i-th key, with what is used of it.
func (acc *quotaAccount) refusal(i int) *Footprint {
	key := acc.keys[i]
	if acc.lastRefusal == nil || acc.lastRefusal.Key != key {
		used := resources.Quantity(key, acc.used[i])
		acc.lastRefusal = &Footprint{Quota: acc.Quota, Key: key, Hard: acc.Spec.Hard[key], Used: used}
	}
	return acc.lastRefusal
}
