package auditor

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// maxAmount is where amounts saturate, so that an absurd quantity cannot overflow.
const maxAmount = 1 << 60

// amounts holds CPU in millicores and all else in whole units.
type amounts map[corev1.ResourceName]int64

// plus adds amounts of either sign, and saturates at plus or minus maxAmount.
func plus(a, b int64) int64 { return min(max(a+b, -maxAmount), maxAmount) }

// times multiplies an amount by a count, neither of which is negative, and saturates at maxAmount.
func times(amount, count int64) int64 {
	if count > 0 && amount > maxAmount/count {
		return maxAmount
	}
	return amount * count
}

// amountOf converts a quantity to the unit of amounts. name is a resource's name or a quota's key.
func amountOf(name corev1.ResourceName, quantity resource.Quantity) int64 {
	scale, limit := resource.Scale(0), float64(maxAmount)
	if resourceOf(name) == corev1.ResourceCPU {
		scale, limit = resource.Milli, limit/1000
	}
	if quantity.AsApproximateFloat64() >= limit {
		return maxAmount
	}
	return quantity.ScaledValue(scale)
}

// quantityOf is the reverse of amountOf.
func quantityOf(name corev1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case amount%(1<<20) == 0:
		return resource.NewQuantity(amount, resource.BinarySI)
	default:
		return resource.NewQuantity(amount, resource.DecimalSI)
	}
}

// amountsOf converts a resource list, and omits the resources that are zero.
func amountsOf(list corev1.ResourceList) amounts {
	a := amounts{}
	for name, quantity := range list {
		if !quantity.IsZero() {
			a[name] = amountOf(name, quantity)
		}
	}
	return a
}

// requestsOf returns what a pod requests of a node, including 1 of the resource "pods".
func requestsOf(pod *corev1.Pod) amounts {
	requests := amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	requests[corev1.ResourcePods] = 1
	return requests
}

// within reports whether room has enough of every resource.
func (a amounts) within(room amounts) bool {
	for name, amount := range a {
		if amount > room[name] {
			return false
		}
	}
	return true
}

// raiseTo makes each amount at least other's.
func (a amounts) raiseTo(other amounts) {
	for name, amount := range other {
		a[name] = max(a[name], amount)
	}
}

// add adds other, the given number of times.
func (a amounts) add(other amounts, count int64) {
	for name, amount := range other {
		a[name] = plus(a[name], times(amount, count))
	}
}
