package state

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/offline"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// Policy is the cluster's namespaces, quotas, queues and storage at one time.
type Policy struct {
	// Limits is the policy as the guard reads it. It has no groups and no pods.
	Limits quotaguard.Snapshot
	// HasGangScheduler is set if there is a queue or a gang of Volcano or KAI.
	HasGangScheduler bool
}

// PlacementObjects returns what placement needs besides the nodes.
func (p *Policy) PlacementObjects() placement.Objects {
	return placement.Objects{
		Namespaces:            p.Limits.Namespaces,
		Claims:                p.Limits.Claims,
		Volumes:               p.Limits.Volumes,
		StorageClasses:        p.Limits.StorageClasses,
		MissingClaimsAreBound: p.Limits.MissingClaimsAreBound,
	}
}

// Namespace keeps its identity when the policy changes, which sets its fields anew.
type Namespace struct {
	*corev1.Namespace
	Partition *Partition
	// Quotas holds those of Policy.Limits that cover it.
	Quotas []*quotaguard.Quota
	// PodCount is the number of its pods.
	PodCount int

	admission *admission.Chain
	// version rises with each change that may affect it, from 1.
	version int
}

// PolicyChange is a new policy, or one namespace's part of it.
type PolicyChange struct {
	// Policy has the objects, and Quotas has their quotas as the guard reads them.
	*offline.Policy
	Quotas []quotaguard.Quota
	// Namespace is nil if the whole policy is new. Replaced holds the quotas that the namespace had before.
	Namespace *Namespace
	Replaced  []*quotaguard.Quota
}

// IsWhole reports whether the whole policy is new.
func (c PolicyChange) IsWhole() bool { return c.Namespace == nil }

// Affects reports whether the change is for a namespace.
func (c PolicyChange) Affects(ns *Namespace) bool { return c.IsWhole() || c.Namespace == ns }

// tenants returns each tenant that the namespace is a part of: itself, and its cluster quotas.
func (ns *Namespace) tenants() []nodegroup.Tenant {
	tenants := []nodegroup.Tenant{{Namespace: ns.Name}}
	for _, q := range ns.Quotas {
		if q.Selects != nil {
			tenants = append(tenants, q.Tenant())
		}
	}
	return tenants
}

// Namespace returns the namespace of a name, or nil if no policy has had it.
func (s *State) Namespace(name string) *Namespace { return s.namespaces[name] }

// SetPolicy replaces the policy. Pods that exist keep their classes.
func (s *State) SetPolicy(objects *offline.Policy) PolicyChange {
	p := &Policy{Limits: objects.Snapshot()}
	p.HasGangScheduler = p.Limits.Queues.HasGangs() ||
		slices.ContainsFunc(p.Limits.Queues.All(), (*queues.Queue).IsGangSchedulerQueue)
	change := PolicyChange{Policy: objects, Quotas: p.Limits.Quotas}
	s.updateNamespaces(change)
	s.partition(&p.Limits)
	s.Policy = p
	s.Events.PolicyChanged.emit(change)
	return change
}

// SetNamespacePolicy replaces one namespace's part of the policy, or adds it. objects must have that namespace alone,
// with its own quotas and LimitRanges and the cluster's classes. The cluster must have no cluster quota and no queue.
func (s *State) SetNamespacePolicy(objects *offline.Policy) PolicyChange {
	object := objects.Namespaces[0]
	change := PolicyChange{Policy: objects, Quotas: objects.Snapshot().Quotas}
	if before := s.namespaces[object.Name]; before != nil {
		change.Replaced = before.Quotas
	}
	s.updateNamespaces(change)
	change.Namespace = s.namespaces[object.Name]
	change.Namespace.Partition = s.partitions.of(nodegroup.Tenant{Namespace: object.Name})

	// Snapshots share the lists, so no element of those is changed.
	p := *s.Policy
	all := p.Limits.Namespaces
	i, exists := slices.BinarySearchFunc(all, object, func(a, b *corev1.Namespace) int {
		return strings.Compare(a.Name, b.Name)
	})
	before, after := all[:i], all[i:]
	if exists {
		after = after[1:]
		isReplaced := func(q quotaguard.Quota) bool { return q.Covers(object) }
		p.Limits.Quotas = slices.DeleteFunc(slices.Clone(p.Limits.Quotas), isReplaced)
	}
	p.Limits.Namespaces = slices.Concat(before, objects.Namespaces, after)
	p.Limits.Quotas = append(p.Limits.Quotas, change.Quotas...)
	s.Policy = &p
	s.Events.PolicyChanged.emit(change)
	return change
}

// updateNamespaces sets the namespaces of a change anew, apart from their partitions.
func (s *State) updateNamespaces(change PolicyChange) {
	for _, object := range change.Namespaces {
		ns := s.namespaces[object.Name]
		if ns == nil {
			ns = &Namespace{}
			s.namespaces[object.Name] = ns
		}
		ns.Namespace, ns.Quotas, ns.admission = object, nil, change.Admission
		ns.version++
	}
	for i := range change.Quotas {
		q := &change.Quotas[i]
		// Only a cluster quota needs to be tried on every namespace.
		candidates := change.Namespaces
		if own := s.namespaces[q.Object.Namespace]; q.Selects == nil && own != nil {
			candidates = []*corev1.Namespace{own.Namespace}
		}
		for _, object := range candidates {
			if ns := object.Name; q.Covers(object) {
				s.namespaces[ns].Quotas = append(s.namespaces[ns].Quotas, q)
			}
		}
	}
}
