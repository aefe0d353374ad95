package quotaguard

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/dra"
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

// chargeQueuesForClaims does the same for the queues.
func (c *cluster) chargeQueuesForClaims() {
	charged := claimSet{}
	for _, claims := range c.heldClaims {
		for _, held := range claims {
			pod := held.pod
			for _, q := range c.queuesOf(pod.Namespace, pod.shape) {
				if pod.node != "" && !paysFor(q, c.payerOn(pod.node)) && firstUse(charged, held.Claim) {
					admitted := pod.shape.asAdmitted(c.nodes[pod.node].labels())
					admitted.Requests = c.devices.Classes.Charge(held.Claim)
					c.balance.queued.Charge(q, admitted, 1)
				}
			}
		}
	}
}

// claimAdmission is the claims within an admission.
type claimAdmission struct {
	*cluster
	charged claimSet
	// implied holds the class of each extended resource that the groups offer only as devices.
	implied map[corev1.ResourceName]string
}

func newClaimAdmission(c *cluster) claimAdmission {
	a := claimAdmission{cluster: c, charged: claimSet{}, implied: map[corev1.ResourceName]string{}}
	for _, class := range c.Devices.DeviceClasses {
		for _, name := range dra.ExtendedResourcesOf(class) {
			hasIt := func(g *group) bool { return !g.template.Status.Allocatable.Name(name, "").IsZero() }
			if c.devices.Classes.Behind(name) == class && !slices.ContainsFunc(c.groups, hasIt) {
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
			a.addByKey(byNamespace[namespace], claim)
		}
	}
	for namespace, claims := range a.heldClaims {
		for _, held := range claims {
			charge(namespace, held.Claim)
		}
	}
	awaited := claimSet{}
	for i := 0; len(a.Devices.Claims) > 0 && i < len(a.pods.unbound); i++ {
		for _, claim := range a.claimsOf(a.pods.unbound[i]) {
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

func (a claimAdmission) addByKey(byKey resources.Amounts, claim dra.Claim) {
	for name, amount := range a.devices.Classes.Charge(claim) {
		byKey[dra.QuotaKey(name)] = resources.Sum(byKey[dra.QuotaKey(name)], amount)
	}
}

// claimsOf includes the one that the scheduler would make for a pending pod's extended resources.
func (a claimAdmission) claimsOf(pod *Pod) []dra.Claim {
	claims, _ := a.devices.Resolve(pod.Namespace, pod.placement.Claims) // placement reports the error
	hasImplied := slices.ContainsFunc(claims, func(claim dra.Claim) bool { return claim.ForExtendedResource })
	for name, class := range a.implied {
		if count := pod.shape.Requests[name]; count > 0 && !hasImplied {
			claims = append(claims, dra.Claim{Spec: dra.SpecFor(class, count), ForExtendedResource: true})
		}
	}
	return claims
}

// uncharged returns those of a pod's claims that are yet to be charged, and their cost by quota key.
// A claim that is yet to be made is nil.
func (a claimAdmission) uncharged(pod *Pod) (claims []*resourceapi.ResourceClaim, cost resources.Amounts) {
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
		a.addByKey(cost, claim)
		claims = append(claims, claim.Object)
	}
	return claims, cost
}
