package quotaguard

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// claimSet holds the ResourceClaims that have been charged, since pods may share one.
type claimSet = sets.Set[*resourceapi.ResourceClaim]

// heldClaim is a claim of a pod that has a node.
type heldClaim struct {
	dra.Claim
	pod *Pod
}

// findHeldClaims lists the claims of the pods that have a node or are nominated for one, by namespace.
func (c *cluster) findHeldClaims() {
	if len(c.Devices.Claims)+len(c.Devices.Templates) == 0 {
		return
	}
	c.heldClaims = map[string][]heldClaim{}
	for _, onNode := range c.pods.byNode {
		for _, pod := range onNode.pods {
			claims, _ := c.devices.Resolve(pod.Namespace, pod.placement.Claims) // one that has gone takes nothing
			for _, claim := range claims {
				c.heldClaims[pod.Namespace] = append(c.heldClaims[pod.Namespace], heldClaim{claim, pod})
			}
		}
	}
}

// firstUse reports whether a claim is yet to be charged, and notes that it now is.
func firstUse(charged claimSet, claim dra.Claim) bool {
	first := claim.Object == nil || !charged.Has(claim.Object)
	charged.Insert(claim.Object)
	return first
}

// chargeClaimsElsewhere adds the claims of the pods on other nodes to a quota's footprint.
func (c *cluster) chargeClaimsElsewhere(q *quota) {
	charged := claimSet{}
	for namespace := range q.covers {
		for _, held := range c.heldClaims[namespace] {
			if held.pod.node != "" && !c.pays(q, c.payerOn(held.pod.node)) && firstUse(charged, held.Claim) {
				q.elsewhere.Add(c.devices.Classes.Charge(held.Claim), 1)
			}
		}
	}
}

// chargeQueuesForClaims does the same for the queues. What their pods use includes those on their own nodes.
func (c *cluster) chargeQueuesForClaims() {
	charged := claimSet{}
	for _, claims := range c.heldClaims {
		for _, held := range claims {
			pod, covering := held.pod, c.queuesOf(held.pod.Namespace, held.pod.shape)
			if len(covering) == 0 || !firstUse(charged, held.Claim) {
				continue
			}
			admitted := pod.shape.asAdmitted(c.nodes[pod.node].labels())
			admitted.Requests = c.queueChargeOf(held.Claim)
			for _, q := range covering {
				c.queuedPods.Charge(q, admitted, 1)
				if pod.node != "" && !paysFor(q, c.payerOn(pod.node)) {
					c.balance.queued.Charge(q, admitted, 1)
				}
			}
		}
	}
}

// queueChargeOf is a claim's charge, with its GPUs also as a KAI queue counts them. A claim that stands for an
// extended resource adds none of those, since the pod's request has them already.
func (c *cluster) queueChargeOf(claim dra.Claim) resources.Amounts {
	charge := resources.Amounts{}
	charge.Add(c.devices.Classes.Charge(claim), 1)
	if gpus := queues.KAIClaimedGPUs(charge); gpus > 0 && !claim.ForExtendedResource {
		charge[resources.FractionalGPU] = gpus
	}
	return charge
}

// claimAdmission is the claims within an admission.
type claimAdmission struct {
	*cluster
	charged claimSet
	// implied holds the class of each extended resource that a group may offer as devices.
	implied map[corev1.ResourceName]string
}

func newClaimAdmission(c *cluster) claimAdmission {
	a := claimAdmission{cluster: c, charged: claimSet{}, implied: map[corev1.ResourceName]string{}}
	if !slices.ContainsFunc(c.groups, func(g *group) bool { return g.Devices.Count > 0 }) {
		return a
	}
	for _, class := range c.Devices.DeviceClasses {
		for _, name := range dra.ExtendedResourcesOf(class) {
			if c.devices.Classes.ForExtendedResource(name) == class {
				a.implied[name] = class.Name
			}
		}
	}
	return a
}

// existing returns what each namespace is charged before any pending pod has its turn. A
// claim counts from its creation, whether or not it has a pod or its devices.
func (a claimAdmission) existing() map[string]resources.Amounts {
	byNamespace := map[string]resources.Amounts{}
	charge := func(namespace string, claim dra.Claim) {
		if byNamespace[namespace] == nil {
			byNamespace[namespace] = resources.Amounts{}
		}
		if firstUse(a.charged, claim) {
			byNamespace[namespace].Add(byQuotaKey(a.devices.Classes.Charge(claim)), 1)
		}
	}
	for namespace, claims := range a.heldClaims {
		for _, held := range claims {
			charge(namespace, held.Claim)
		}
	}
	awaited := claimSet{}
	for i := 0; len(a.Devices.Claims) > 0 && i < len(a.pods.unbound); i++ {
		claims, _ := a.devices.Resolve(a.pods.unbound[i].Namespace, a.pods.unbound[i].placement.Claims)
		for _, claim := range claims {
			awaited.Insert(claim.Object)
		}
	}
	for _, claim := range a.Devices.Claims {
		if !awaited.Has(claim) || claim.Status.Allocation != nil {
			charge(claim.Namespace, dra.ClaimOf(claim))
		}
	}
	return byNamespace
}

func byQuotaKey(charge resources.Amounts) resources.Amounts {
	if charge == nil {
		return nil
	}
	byKey := make(resources.Amounts, len(charge))
	for name, amount := range charge {
		byKey[dra.QuotaKey(name)] = amount
	}
	return byKey
}

// claimsOf includes the one that the scheduler would make for a pending pod's
// extended resources, unless the pod can use a group that has them from a device plugin.
func (a claimAdmission) claimsOf(pod *candidate) []dra.Claim {
	claims, _ := a.devices.Resolve(pod.Namespace, pod.placement.Claims) // placement reports the error
	// A gang's admission also sees the members that are not ready for placement.
	if pod.pending == nil {
		return claims
	}
	hasImplied := slices.ContainsFunc(claims, func(claim dra.Claim) bool { return claim.ForExtendedResource })
	for name, class := range a.implied {
		hasPlugin := func(g *group) bool {
			return !g.template.Status.Allocatable.Name(name, "").IsZero() && (!g.Dedicated() || g.has(pod))
		}
		count := pod.shape.Requests[name]
		if count > 0 && !hasImplied && !slices.ContainsFunc(a.withRoom.groupsFor(pod), hasPlugin) {
			claims = append(claims, dra.Claim{Spec: dra.SpecFor(class, count), ForExtendedResource: true})
		}
	}
	return claims
}

// uncharged returns those of a pod's claims that are yet to be charged, and their cost by resource.
// A claim that is yet to be made is nil.
func (a claimAdmission) uncharged(pod *candidate) (claims []*resourceapi.ResourceClaim, cost resources.Amounts) {
	if len(a.implied)+len(a.Devices.Claims)+len(a.Devices.Templates) == 0 {
		return nil, nil
	}
	for _, claim := range a.claimsOf(pod) {
		if claim.Object != nil && a.charged.Has(claim.Object) {
			continue
		}
		if cost == nil {
			cost = resources.Amounts{}
		}
		cost.Add(a.queueChargeOf(claim), 1)
		claims = append(claims, claim.Object)
	}
	return claims, cost
}
