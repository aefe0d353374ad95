// Package resources does integer arithmetic on resource quantities. It
// saturates, so that an absurd quantity cannot wrap round into free room.
package resources

import (
	"maps"
	"math"
	"math/bits"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Max is the largest amount. The sum of two amounts still fits in an int64.
const Max = math.MaxInt64 / 2

// Amounts holds CPU and FractionalGPU in thousandths, and all else in whole units.
type Amounts map[corev1.ResourceName]int64

// From rounds up, and leaves out what is zero.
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

// Times multiplies an amount by a count. Neither may be negative.
func Times(amount int64, count int) int64 {
	if high, low := bits.Mul64(uint64(amount), uint64(count)); high == 0 && low < Max {
		return int64(low)
	}
	return Max
}

// Sum adds two amounts.
func Sum(a, b int64) int64 { return min(a+b, Max) }

func scaleOf(name corev1.ResourceName) resource.Scale {
	switch name {
	case corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU, FractionalGPU:
		return resource.Milli
	}
	return 0
}

// RoundUp is for what is charged. The name may be a quota's key.
func RoundUp(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if quantity.AsApproximateFloat64() >= Max*math.Pow10(int(scaleOf(name))) {
		return Max
	}
	return quantity.ScaledValue(scaleOf(name))
}

// RoundDown is for limits.
func RoundDown(name corev1.ResourceName, quantity resource.Quantity) int64 {
	value := RoundUp(name, quantity)
	if value < Max && quantity.Cmp(*resource.NewScaledQuantity(value, scaleOf(name))) < 0 {
		value--
	}
	return value
}

// Quantity is the reverse of RoundUp.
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

// Packed is Amounts that never change, with the common resources in place. Reading thousands
// of small maps that are spread over the heap takes longer than all that is done with them.
type Packed struct {
	cpu, memory, storage, pods int64
	others                     Amounts
}

// Pack rounds up.
func Pack(list corev1.ResourceList) (p Packed) {
	for name, quantity := range list {
		if field := p.field(name); field != nil {
			*field = RoundUp(name, quantity)
			continue
		}
		if p.others == nil {
			p.others = Amounts{}
		}
		p.others[name] = RoundUp(name, quantity)
	}
	return p
}

func (p *Packed) field(name corev1.ResourceName) *int64 {
	switch name {
	case corev1.ResourceCPU:
		return &p.cpu
	case corev1.ResourceMemory:
		return &p.memory
	case corev1.ResourceEphemeralStorage:
		return &p.storage
	case corev1.ResourcePods:
		return &p.pods
	}
	return nil
}

// Get is 0 for a resource that is not there.
func (p *Packed) Get(name corev1.ResourceName) int64 {
	if field := p.field(name); field != nil {
		return *field
	}
	return p.others[name]
}

// FitsBeside reports whether all that it has is free of a size, after what is used.
func (p *Packed) FitsBeside(used, size *Packed) bool {
	lacks := func(wanted, free int64) bool { return wanted > 0 && wanted > free }
	if lacks(p.cpu, size.cpu-used.cpu) || lacks(p.memory, size.memory-used.memory) ||
		lacks(p.storage, size.storage-used.storage) {
		return false
	}
	for name, wanted := range p.others {
		if lacks(wanted, size.others[name]-used.others[name]) {
			return false
		}
	}
	return true
}

// Plus returns the sum.
func (p Packed) Plus(more Amounts) Packed {
	return p.combine(more, Sum)
}

// Minus takes away what was added before. If a sum has saturated, the result is not exact.
func (p Packed) Minus(less Amounts) (_ Packed, exact bool) {
	exact = true
	rest := p.combine(less, func(sum, part int64) int64 {
		exact = exact && sum < Max
		return sum - part
	})
	return rest, exact
}

func (p Packed) combine(other Amounts, operation func(a, b int64) int64) Packed {
	shared := true
	for name, value := range other {
		if field := p.field(name); field != nil {
			*field = operation(*field, value)
			continue
		}
		if shared {
			own := make(Amounts, len(p.others)+1)
			maps.Copy(own, p.others)
			p.others, shared = own, false
		}
		p.others[name] = operation(p.others[name], value)
	}
	return p
}
