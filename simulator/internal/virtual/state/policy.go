package state

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/offline"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// Policy is the cluster's namespaces, quotas, queues, classes and storage at one time.
type Policy struct {
	*offline.Policy
	// Version rises with each change, from 1.
	Version int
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

// Namespace keeps its identity when the policy changes, which sets all of its fields anew.
type Namespace struct {
	*corev1.Namespace
	Partition *Partition
	// Quotas holds those of Policy.Limits that cover it.
	Quotas []*quotaguard.Quota
}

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
func (s *State) SetPolicy(objects *offline.Policy) {
	p := &Policy{Policy: objects, Version: 1, Limits: objects.Snapshot()}
	if s.Policy != nil {
		p.Version = s.Policy.Version + 1
	}
	p.HasGangScheduler = p.Limits.Queues.HasGangs() ||
		slices.ContainsFunc(p.Limits.Queues.All(), (*queues.Queue).IsGangSchedulerQueue)
	for _, object := range p.Namespaces {
		ns := s.namespaces[object.Name]
		if ns == nil {
			ns = &Namespace{}
			s.namespaces[object.Name] = ns
		}
		*ns = Namespace{Namespace: object}
	}
	for i := range p.Limits.Quotas {
		q := &p.Limits.Quotas[i]
		// Only a cluster quota needs to be tried on every namespace.
		candidates := p.Namespaces
		if own := s.namespaces[q.Object.Namespace]; q.Selects == nil && own != nil {
			candidates = []*corev1.Namespace{own.Namespace}
		}
		for _, object := range candidates {
			if ns := object.Name; q.Covers(object) {
				s.namespaces[ns].Quotas = append(s.namespaces[ns].Quotas, q)
			}
		}
	}
	s.partition(&p.Limits)
	s.Policy = p
	s.Events.PolicyChanged.emit(p)
}
