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

// markCharged adds a claim to the set, and reports whether it was not there yet. A claim that has yet to be created
// belongs to one pod, and so is always new.
func markCharged(charged claimSet, claim dra.Claim) (isNew bool) {
	isNew = claim.Object == nil || !charged.Has(claim.Object)
	charged.Insert(claim.Object)
	return isNew
}

// heldClaims lists, by namespace, the claims of the pods that have a node or are nominated for one.
type heldClaims map[string][]heldClaim

type heldClaim struct {
	dra.Claim
	pod *Pod
}

func findHeldClaims(in *input) heldClaims {
	if len(in.Devices.Claims)+len(in.Devices.Templates) == 0 {
		return nil
	}
	held := heldClaims{}
	for _, onNode := range in.pods.byNode {
		for _, pod := range onNode.pods {
			claims, _ := in.devices.Resolve(pod.Namespace, pod.placement.Claims) // a deleted claim costs nothing
			for _, claim := range claims {
				held[pod.Namespace] = append(held[pod.Namespace], heldClaim{claim, pod})
			}
		}
	}
	return held
}

// queueChargeOf returns a claim's charge, with its GPUs also as a KAI queue counts them. A claim that stands for an
// extended resource adds none of those, since the pod's request has them already.
func queueChargeOf(devices *dra.Index, claim dra.Claim) resources.Amounts {
	charge := resources.Amounts{}
	charge.Add(devices.Classes.Charge(claim), 1)
	if gpus := queues.KAIClaimedGPUs(charge); gpus > 0 && !claim.ForExtendedResource {
		charge[resources.FractionalGPU] = gpus
	}
	return charge
}

// chargeExistingClaims returns, by namespace and quota key, what the claims cost before any pending pod is admitted,
// and adds them to charged. A claim counts from its creation, whether or not it has a pod or its devices. Only an
// unallocated claim of a pending pod is left for that pod's admission.
func chargeExistingClaims(in *input, held heldClaims, charged claimSet) map[string]resources.Amounts {
	byNamespace := map[string]resources.Amounts{}
	charge := func(namespace string, claim dra.Claim) {
		if byNamespace[namespace] == nil {
			byNamespace[namespace] = resources.Amounts{}
		}
		if markCharged(charged, claim) {
			byNamespace[namespace].Add(byQuotaKey(in.devices.Classes.Charge(claim)), 1)
		}
	}
	for namespace, claims := range held {
		for _, claim := range claims {
			charge(namespace, claim.Claim)
		}
	}
	if len(in.Devices.Claims) == 0 {
		return byNamespace
	}
	ofPendingPods := claimSet{}
	for _, pod := range in.pods.unbound {
		claims, _ := in.devices.Resolve(pod.Namespace, pod.placement.Claims) // placement reports the error
		for _, claim := range claims {
			ofPendingPods.Insert(claim.Object)
		}
	}
	for _, claim := range in.Devices.Claims {
		if !ofPendingPods.Has(claim) || claim.Status.Allocation != nil {
			charge(claim.Namespace, dra.ClaimOf(claim))
		}
	}
	return byNamespace
}

// byQuotaKey renames the resources of a charge to their keys in a ResourceQuota. It keeps nil as nil.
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

// resolveClaims finds the ResourceClaims of every pod that has no node.
func (d *demand) resolveClaims() {
	classes := d.extendedResourceClasses()
	if len(classes)+len(d.input.Devices.Claims)+len(d.input.Devices.Templates) == 0 {
		return
	}
	for i := range d.pods.unbound {
		d.pods.unbound[i].claims = d.claimsOf(&d.pods.unbound[i], classes)
	}
	for _, r := range d.pods.requests {
		for _, pod := range r.pods {
			pod.claims = d.claimsOf(pod, classes)
		}
	}
}

// extendedResourceClasses returns the name of the DeviceClass behind each extended resource. It is empty unless some
// group offers DRA devices.
func (d *demand) extendedResourceClasses() map[corev1.ResourceName]string {
	classes := map[corev1.ResourceName]string{}
	if !slices.ContainsFunc(d.groups, func(g *scalingGroup) bool { return g.HasDevices() }) {
		return classes
	}
	for _, class := range d.input.Devices.DeviceClasses {
		for _, name := range dra.ExtendedResourcesOf(class) {
			if d.input.devices.Classes.ForExtendedResource(name) == class {
				classes[name] = class.Name
			}
		}
	}
	return classes
}

// claimsOf returns a pod's claims, with the one that the scheduler would create for its extended resources. The pod
// needs no such claim if it can use a group that has those resources from a device plugin.
func (d *demand) claimsOf(pod *candidate, classes map[corev1.ResourceName]string) []dra.Claim {
	claims, _ := d.input.devices.Resolve(pod.Namespace, pod.placement.Claims) // placement reports the error
	hasImplicitClaim := slices.ContainsFunc(claims, func(claim dra.Claim) bool { return claim.ForExtendedResource })
	if pod.pending == nil || hasImplicitClaim {
		return claims
	}
	for name, class := range classes {
		hasPlugin := func(g *scalingGroup) bool {
			return !g.ceiling.template.Status.Allocatable.Name(name, "").IsZero() &&
				(!g.Dedicated() || g.isTenantOf(pod))
		}
		if count := pod.class.Requests[name]; count > 0 && !slices.ContainsFunc(d.feasibleGroups(pod), hasPlugin) {
			claims = append(claims, dra.Claim{Spec: dra.SpecFor(class, count), ForExtendedResource: true})
		}
	}
	return claims
}
