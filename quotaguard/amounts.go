package quotaguard

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// amounts holds CPU in millicores and all else in whole units. Sums stop at
// plenty, so that an absurd quantity cannot wrap round into free room.
type amounts map[corev1.ResourceName]int64

const plenty = math.MaxInt64 / 2

func amountsOf(list corev1.ResourceList) amounts {
	a := make(amounts, len(list))
	for name, quantity := range list {
		if value := roundUp(name, quantity); value > 0 {
			a[name] = value
		}
	}
	return a
}

// add adds other, the given number of times.
func (a amounts) add(other amounts, times int) {
	for name, value := range other {
		if times > 0 && value > (plenty-a[name])/int64(times) {
			a[name] = plenty
		} else {
			a[name] += value * int64(times)
		}
	}
}

func scaleOf(name corev1.ResourceName) resource.Scale {
	if name == corev1.ResourceCPU || name == corev1.ResourceRequestsCPU || name == corev1.ResourceLimitsCPU {
		return resource.Milli
	}
	return 0
}

// roundUp is for what is charged.
func roundUp(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64() >= plenty*math.Pow10(int(scaleOf(name))) {
		return plenty
	}
	return quantity.ScaledValue(scaleOf(name))
}

// roundDown is for limits.
func roundDown(name corev1.ResourceName, quantity resource.Quantity) int64 {
	value := roundUp(name, quantity)
	if value < plenty && quantity.Cmp(*resource.NewScaledQuantity(value, scaleOf(name))) < 0 {
		value--
	}
	return value
}

func quantityOf(name corev1.ResourceName, value int64) resource.Quantity {
	switch {
	case scaleOf(name) == resource.Milli:
		return *resource.NewMilliQuantity(value, resource.DecimalSI)
	case value%(1<<20) == 0:
		return *resource.NewQuantity(value, resource.BinarySI)
	default:
		return *resource.NewQuantity(value, resource.DecimalSI)
	}
}
