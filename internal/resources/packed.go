package resources

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// Packed is an immutable form of Amounts that keeps the common resources in fields. It exists for speed: reading
// thousands of small maps that are spread over the heap takes longer than the arithmetic on them.
type Packed struct {
	cpu, memory, storage, pods int64
	others                     Amounts
}

// Pack converts a resource list to a Packed, rounding up.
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

// field returns the field that holds a resource, or nil if the resource belongs in others.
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

// Get returns the amount of a resource, or 0 if there is none.
func (p *Packed) Get(name corev1.ResourceName) int64 {
	if field := p.field(name); field != nil {
		return *field
	}
	return p.others[name]
}

// FitsBeside reports whether the requests p fit in what is left of size after used. It checks only the resources that p
// requests, and never the number of pods.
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

// CountBeside returns how many times the requests p fit in what is left of size after used, up to limit.
func (p *Packed) CountBeside(used, size *Packed, limit int64) int64 {
	bound := func(wanted, free int64) {
		if wanted > 0 {
			limit = min(limit, free/wanted)
		}
	}
	bound(p.cpu, size.cpu-used.cpu)
	bound(p.memory, size.memory-used.memory)
	bound(p.storage, size.storage-used.storage)
	for name, wanted := range p.others {
		bound(wanted, size.others[name]-used.others[name])
	}
	return max(limit, 0)
}

// Plus returns the sum of p and more, saturating at Max.
func (p Packed) Plus(more Amounts) Packed {
	return p.combine(more, Sum)
}

// Minus returns p without amounts that were added to it before. exact is false if one of those sums had saturated, so
// that the true remainder is not known.
func (p Packed) Minus(less Amounts) (_ Packed, exact bool) {
	exact = true
	rest := p.combine(less, func(sum, part int64) int64 {
		exact = exact && sum < Max
		return sum - part
	})
	return rest, exact
}

// combine applies an operation to each resource of other and returns the result. Copies of a Packed share the map
// others, so it copies that map before the first write.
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
			p.others = own
			shared = false
		}
		p.others[name] = operation(p.others[name], value)
	}
	return p
}
