// Package resources does integer arithmetic on resource quantities. It
// saturates, so that an absurd quantity cannot wrap round into free room.
package resources

import (
	"math"
	"math/bits"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Max is the largest amount, at which arithmetic saturates. The sum of two amounts still fits in an int64.
const Max = math.MaxInt64 / 2

// Amounts holds CPU and FractionalGPU in thousandths, and all else in whole units.
type Amounts map[corev1.ResourceName]int64

// From converts a resource list to amounts. It rounds up, and omits what is zero or negative.
func From(list corev1.ResourceList) Amounts {
	a := make(Amounts, len(list))
	for name, quantity := range list {
		if value := RoundUp(name, quantity); value > 0 {
			a[name] = value
		}
	}
	return a
}

// Add adds other, the given number of times.
func (a Amounts) Add(other Amounts, times int) {
	for name, value := range other {
		a[name] = Sum(a[name], Times(value, times))
	}
}

// Times multiplies an amount by a count, saturating at Max. The amount must not be negative. A negative count gives
// what takes that many back from a sum.
func Times(amount int64, count int) int64 {
	if count < 0 {
		return -Times(amount, -count)
	}
	if high, low := bits.Mul64(uint64(amount), uint64(count)); high == 0 && low < Max {
		return int64(low)
	}
	return Max
}

// Sum adds two amounts, saturating at Max.
func Sum(a, b int64) int64 { return min(a+b, Max) }

// scaleOf returns the unit of a resource's amounts: thousandths or whole units.
func scaleOf(name corev1.ResourceName) resource.Scale {
	switch name {
	case corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU, FractionalGPU:
		return resource.Milli
	}
	return 0
}

// RoundUp converts a quantity to an amount of at most Max. It rounds up, so that a request is never undercharged. The
// name may be a resource or a ResourceQuota key.
func RoundUp(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64() >= Max*math.Pow10(int(scaleOf(name))) {
		return Max
	}
	return quantity.ScaledValue(scaleOf(name))
}

// RoundDown converts a quantity to an amount of at most Max. It rounds down, so that a limit is never overstated.
func RoundDown(name corev1.ResourceName, quantity resource.Quantity) int64 {
	value := RoundUp(name, quantity)
	if value < Max && quantity.Cmp(*resource.NewScaledQuantity(value, scaleOf(name))) < 0 {
		value--
	}
	return value
}

// Quantity converts an amount back to a quantity. A whole number of mebibytes gets a binary suffix, such as Gi.
func Quantity(name corev1.ResourceName, value int64) resource.Quantity {
	switch {
	case scaleOf(name) == resource.Milli:
		return *resource.NewMilliQuantity(value, resource.DecimalSI)
	case value%(1<<20) == 0:
		return *resource.NewQuantity(value, resource.BinarySI)
	default:
		return *resource.NewQuantity(value, resource.DecimalSI)
	}
}
