package resources

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Packed is an immutable form of Amounts that has no map. It exists for speed: reading thousands of small maps that are
// spread over the heap takes longer than the arithmetic on them.
type Packed struct {
	cpu, memory, storage, pods int64
	// first is one other resource, since most nodes and pods have no more than their GPUs. more holds the rest.
	first namedAmount
	more  []namedAmount
}

type namedAmount struct {
	name   corev1.ResourceName
	amount int64
}

// Pack converts a resource list to a Packed, rounding up.
func Pack(list corev1.ResourceList) (p Packed) {
	for name, quantity := range list {
		*p.field(name) = RoundUp(name, quantity)
	}
	return p
}

// Pack converts the amounts to a Packed.
func (a Amounts) Pack() (p Packed) {
	for name, amount := range a {
		*p.field(name) = amount
	}
	return p
}

// field returns where a resource is kept, and adds it if it is new. No copy of p may share the slice more.
func (p *Packed) field(name corev1.ResourceName) *int64 {
	if found := p.find(name); found != nil {
		return found
	}
	if p.first.name == "" {
		p.first.name = name
		return &p.first.amount
	}
	p.more = append(p.more, namedAmount{name: name})
	return &p.more[len(p.more)-1].amount
}

// find returns where a resource is kept, or nil if p has never had it.
func (p *Packed) find(name corev1.ResourceName) *int64 {
	switch name {
	case corev1.ResourceCPU:
		return &p.cpu
	case corev1.ResourceMemory:
		return &p.memory
	case corev1.ResourceEphemeralStorage:
		return &p.storage
	case corev1.ResourcePods:
		return &p.pods
	case p.first.name:
		return &p.first.amount
	}
	for i := range p.more {
		if p.more[i].name == name {
			return &p.more[i].amount
		}
	}
	return nil
}

// Get returns the amount of a resource, or 0 if there is none.
func (p *Packed) Get(name corev1.ResourceName) int64 {
	if found := p.find(name); found != nil {
		return *found
	}
	return 0
}

// Others yields the amounts that p has besides CPU, memory, ephemeral storage and pods, in no fixed order.
func (p *Packed) Others(yield func(corev1.ResourceName, int64) bool) {
	if p.first.name == "" || !yield(p.first.name, p.first.amount) {
		return
	}
	for _, each := range p.more {
		if !yield(each.name, each.amount) {
			return
		}
	}
}

// FitsBeside reports whether the requests p fit in what is left of size after used. It checks only the resources that p
// requests, and never the number of pods.
func (p *Packed) FitsBeside(used, size *Packed) bool {
	lacks := func(wanted, free int64) bool { return wanted > 0 && wanted > free }
	if lacks(p.cpu, size.cpu-used.cpu) || lacks(p.memory, size.memory-used.memory) ||
		lacks(p.storage, size.storage-used.storage) {
		return false
	}
	for name, wanted := range p.Others {
		if lacks(wanted, size.Get(name)-used.Get(name)) {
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
	for name, wanted := range p.Others {
		bound(wanted, size.Get(name)-used.Get(name))
	}
	return max(limit, 0)
}

// Plus returns the sum of p and more, saturating at Max.
func (p Packed) Plus(more *Packed) Packed {
	return p.combine(more, Sum)
}

// Minus returns p without amounts that were added to it before. exact is false if one of those sums had saturated, so
// that the true remainder is not known.
func (p Packed) Minus(less *Packed) (_ Packed, exact bool) {
	exact = true
	rest := p.combine(less, func(sum, part int64) int64 {
		exact = exact && (sum < Max || part == 0)
		return sum - part
	})
	return rest, exact
}

// combine applies an operation to each resource of other and returns the result. Copies of a Packed share the slice
// more, so it copies that slice before it writes.
func (p Packed) combine(other *Packed, operation func(a, b int64) int64) Packed {
	p.cpu, p.memory = operation(p.cpu, other.cpu), operation(p.memory, other.memory)
	p.storage, p.pods = operation(p.storage, other.storage), operation(p.pods, other.pods)
	p.more = slices.Clone(p.more)
	for name, amount := range other.Others {
		field := p.field(name)
		*field = operation(*field, amount)
	}
	return p
}
