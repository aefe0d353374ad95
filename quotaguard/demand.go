package quotaguard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// demand is the cluster's pending pods, sorted into those that justify nodes and
// those that do not. It fills tables as it is asked, so it is not safe for concurrent use.
type demand struct {
	*cluster
	*placement
	// pending holds the pods that cluster-autoscaler would act on, in their turn.
	pending []*candidate
	// eligible holds those that could get a node and are within every quota.
	eligible    []*candidate
	byNamespace map[string][]*candidate
	// overQuota holds, for each namespace and kind, the first that a quota alone holds back.
	overQuota []*candidate
}

// candidate is a pending pod.
type candidate struct {
	*Pod
	kind *kind
	turn int
	// claim says which of its volume claims keeps it off every node.
	claim string
	// over is the limit that it would pass.
	over *Footprint
}

// needsDemand reports whether the demand rule applies to a group.
func (c *cluster) needsDemand(g *group) bool {
	switch {
	case c.Unguarded:
		return false
	case !g.Dedicated():
		return c.limitsPods
	}
	for _, q := range c.covering(g) {
		for name := range q.bounds {
			if size := g.template.Status.Allocatable[name]; !size.IsZero() && !slices.Contains(g.owners, q) {
				return true
			}
		}
	}
	return false
}

// growsFor is false for a group that counts only another tenant's pods.
func (g *group) growsFor(pod *Pod) bool {
	return !g.byDemand || !g.Dedicated() || g.tenant.Has(pod.Namespace)
}

func newDemand(c *cluster) *demand {
	d := &demand{cluster: c, byNamespace: map[string][]*candidate{}}
	for _, pod := range c.Pods {
		if pod.node == "" && pod.ignored == "" {
			d.pending = append(d.pending, &candidate{Pod: pod})
		}
	}
	slices.SortFunc(d.pending, func(a, b *candidate) int {
		if order := cmp.Compare(schedulinghelper.PodPriority(b.shape.pod), schedulinghelper.PodPriority(a.shape.pod)); order != 0 {
			return order
		}
		if order := a.created.Compare(b.created); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Namespace, b.Namespace))
	})
	d.placement = newPlacement(c, d.pending)

	open := slices.DeleteFunc(slices.Clone(d.sites), func(s *site) bool { return s.room().nodes == 0 && len(s.fresh) == 0 })
	homes, heldBack := map[*kind][]*site{}, map[string][]*kind{}
	claims, quotas := c.claimFaults(), &admission{c, map[*quota]*account{}}
	var hopeless []*candidate
	for turn, pod := range d.pending {
		pod.turn, pod.kind, pod.claim = turn, d.kindOf(pod.shape), claims(pod.Pod)
		if _, known := homes[pod.kind]; !known {
			homes[pod.kind] = slices.DeleteFunc(slices.Clone(open), func(s *site) bool { return !pod.kind.fits(s) })
		}
		if pod.claim != "" || !slices.ContainsFunc(homes[pod.kind], func(s *site) bool { return len(s.fresh) > 0 || s.growsFor(pod.Pod) }) {
			hopeless = append(hopeless, pod)
		} else if pod.over = quotas.admit(pod.Pod); pod.over == nil {
			d.eligible = append(d.eligible, pod)
			d.byNamespace[pod.Namespace] = append(d.byNamespace[pod.Namespace], pod)
		} else if !slices.Contains(heldBack[pod.Namespace], pod.kind) {
			heldBack[pod.Namespace], d.overQuota = append(heldBack[pod.Namespace], pod.kind), append(d.overQuota, pod)
		}
	}
	// These come last, so as not to use up their tenant's turn, and only to say why they wait.
	for _, pod := range hopeless {
		pod.over = quotas.admit(pod.Pod)
	}
	return d
}

// claimFaults returns a function that says which claim keeps a pod off every node.
func (c *cluster) claimFaults() func(*Pod) string {
	waits := map[string]bool{}
	for _, class := range c.StorageClasses {
		waits[class.Name] = ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	}
	usable := make(map[[2]string]bool, len(c.Claims))
	for _, claim := range c.Claims {
		bound := claim.Status.Phase == corev1.ClaimBound || (claim.Status.Phase == "" && claim.Spec.VolumeName != "")
		waiting := claim.Spec.VolumeName == "" && waits[volumehelper.GetPersistentVolumeClaimClass(claim)]
		usable[[2]string{claim.Namespace, claim.Name}] = bound || waiting
	}
	return func(pod *Pod) string {
		for _, name := range pod.claims {
			switch ok, present := usable[[2]string{pod.Namespace, name}]; {
			case !present && !c.MissingClaimsAreBound:
				return "its volume claim " + name + " does not exist"
			case present && !ok:
				return "its volume claim " + name + " is not bound"
			}
		}
		return ""
	}
}

// eligibleFor lists, in their turn, the pods that a group may count.
func (d *demand) eligibleFor(g *group) []*candidate {
	if !g.Dedicated() {
		return d.eligible
	}
	var pods []*candidate
	for name := range g.tenant {
		pods = append(pods, d.byNamespace[name]...)
	}
	slices.SortFunc(pods, func(a, b *candidate) int { return a.turn - b.turn })
	return pods
}

// newNodes packs a group's eligible pods, less those that skip picks, and returns
// how many new nodes they need. It stops at most. placed, if set, hears which new node each pod gets.
func (d *demand) newNodes(g *group, most int, skip func(*Pod) bool, placed func(pod *Pod, node int)) int {
	s := d.sites[g.index]
	var present, added *shelf
	for _, pod := range d.eligibleFor(g) {
		if !pod.kind.fits(s) || (skip != nil && skip(pod.Pod)) {
			continue
		}
		if present == nil {
			present, added = d.shelfFor(s), d.newShelf(s)
		}
		if present.place(pod.kind) >= 0 {
			continue
		}
		node := added.place(pod.kind)
		if node < 0 {
			if added.add(s.empty); len(added.hosts) >= most {
				return most
			}
			node = added.place(pod.kind)
		}
		if placed != nil {
			placed(pod.Pod, node)
		}
	}
	if added == nil {
		return 0
	}
	return len(added.hosts)
}

// allowance is what the demand rule allows a group whose pods need so many nodes.
func (d *demand) allowance(g *group, needed int) allowance {
	if short := g.MinSize - g.size; short > needed {
		return allowance{short, Limit{Rule: Demand, Detail: fmt.Sprintf("demand: only growth to minSize %d", g.MinSize)}}
	}
	allowed := allowance{needed, Limit{Rule: Demand, Detail: "demand: no pending pod needs another node"}}
	if needed > 0 {
		allowed.limit.Detail = "demand: pending pods need no more"
	}
	for _, pod := range d.overQuota {
		if pod.kind.fits(d.sites[g.index]) && g.growsFor(pod.Pod) {
			allowed.limit = Limit{Rule: Demand, Footprint: *pod.over, Detail: "demand: further pods are over quota"}
			break
		}
	}
	return allowed
}
