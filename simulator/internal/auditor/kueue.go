package auditor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/nodegroup"
)

// clusterQueueLabel is the label in which Kueue names the ClusterQueue that has admitted a pod.
const clusterQueueLabel = "kueue.x-k8s.io/cluster-queue-name"

// The key of one of Kueue's objects is the prefix of its kind, followed by its name.
const (
	clusterQueuePrefix = "ClusterQueue "
	cohortPrefix       = "Cohort "
	flavorPrefix       = "ResourceFlavor "
)

func kueueKinds() (kinds []platforms.Kind) {
	for _, plural := range []string{"clusterqueues", "cohorts", "resourceflavors"} {
		kind := platforms.Kind{Group: "kueue.x-k8s.io", Plural: plural, Versions: []string{"v1beta2", "v1beta1"}}
		kinds = append(kinds, kind)
	}
	return kinds
}

// kueueSpec has the fields of a ClusterQueue, a Cohort and a ResourceFlavor.
type kueueSpec struct {
	CohortName, Cohort, ParentName string
	NodeLabels                     labels.Set
	ResourceGroups                 []struct {
		CoveredResources []corev1.ResourceName
		Flavors          []struct {
			Name      string
			Resources []kueueQuota
		}
	}
	// parent is its cohort's key, if it has one.
	parent string
}

// kueueQuota is the quota of a ClusterQueue or a Cohort for one resource in one flavor.
type kueueQuota struct {
	Name                         corev1.ResourceName
	NominalQuota                 resource.Quantity
	BorrowingLimit, LendingLimit *resource.Quantity
}

func (a *Auditor) onKueue(c change[*unstructured.Unstructured]) {
	spec, err := fieldOf[kueueSpec](c.object, "spec")
	if name := cmp.Or(spec.CohortName, spec.Cohort, spec.ParentName); name != "" {
		spec.parent = cohortPrefix + name
	}
	key := c.object.GetKind() + " " + c.object.GetName()
	a.kueue.record(key, unlessGone(c.gone || err != nil, spec), a.untilNow(c.since))
}

// forest is Kueue's objects at one moment, by kind and name.
type forest map[string]*kueueSpec

// forests lists every state that the objects were in while the guard may have read them.
func (e *evidence) forests() (forests []forest) {
	moments := []time.Time{e.quotaTime.from}
	for _, versions := range e.kueue {
		for _, v := range versions {
			for _, at := range []time.Time{v.from, v.to.Add(time.Nanosecond)} {
				if at.After(e.quotaTime.from) && !at.After(e.quotaTime.to) {
					moments = append(moments, at)
				}
			}
		}
	}
	for _, at := range moments {
		f := forest{}
		for key := range e.kueue {
			if specs := e.kueue.during(key, period{at, at}); len(specs) > 0 && specs[len(specs)-1] != nil {
				f[key] = specs[len(specs)-1]
			}
		}
		forests = append(forests, f)
	}
	return forests
}

// hasKueueLimit reports whether a ClusterQueue with quotas was there throughout.
func (e *evidence) hasKueueLimit() bool {
	for key := range e.kueue {
		spec := e.kueue.constant(key, e.quotaTime)
		if spec != nil && len(spec.ResourceGroups) > 0 && strings.HasPrefix(key, clusterQueuePrefix) {
			return true
		}
	}
	return false
}

// flavorResource is a resource in one flavor, like Kueue's FlavorResource.
type flavorResource struct {
	flavor   string
	resource corev1.ResourceName
}

func (f forest) parentOf(key string) string {
	if spec := f[key]; spec != nil {
		return spec.parent
	}
	return ""
}

// under returns the part of the forest that has the tree below root, and all flavors.
func (f forest) under(root string) forest {
	tree := forest{}
	for key, spec := range f {
		above := key
		// The steps are bounded, because another tree may have a cycle.
		for i := 0; above != root && above != "" && i < len(f); i++ {
			above = f.parentOf(above)
		}
		if above == root || strings.HasPrefix(key, flavorPrefix) {
			tree[key] = spec
		}
	}
	return tree
}

// quotaOf returns the quota that a queue or a cohort declares itself, or the zero value if it declares none.
func (f forest) quotaOf(key string, s flavorResource) kueueQuota {
	for _, group := range cmp.Or(f[key], &kueueSpec{}).ResourceGroups {
		for _, flavor := range group.Flavors {
			for _, quota := range flavor.Resources {
				if flavor.Name == s.flavor && quota.Name == s.resource {
					return quota
				}
			}
		}
	}
	return kueueQuota{}
}

// totals returns three figures of a queue or a cohort, as Kueue defines them. subtree is its own quota plus all that
// its members lend. localQuota is the part of that which it does not lend. used is a queue's footprint or, for a
// cohort, what its members use beyond their local quotas.
func (f forest) totals(
	key string, s flavorResource, footprints map[string]map[flavorResource]int64,
) (subtree, localQuota, used int64) {
	quota := f.quotaOf(key, s)
	subtree = amountOf(s.resource, quota.NominalQuota)
	used = footprints[key][s]
	if !strings.HasPrefix(key, cohortPrefix) {
		return subtree, quota.localQuota(subtree), used
	}
	for member, spec := range f {
		if spec.parent == key {
			memberSubtree, memberLocal, memberUsed := f.totals(member, s, footprints)
			subtree = plus(subtree, memberSubtree-memberLocal)
			used = plus(used, max(memberUsed-memberLocal, 0))
		}
	}
	return subtree, quota.localQuota(subtree), used
}

// localQuota returns the part of a subtree's quota that the lending limit keeps from the cohort.
func (q kueueQuota) localQuota(subtree int64) int64 {
	if q.LendingLimit == nil {
		return 0
	}
	return max(subtree-amountOf(q.Name, *q.LendingLimit), 0)
}

// checkQueue checks the ceiling of a group that a ClusterQueue owns, for nodes of the given size. The grant passes if
// any one state of the queues allows it.
func (e *evidence) checkQueue(g *grant, size amounts) (violation *Violation) {
	for _, f := range e.forests() {
		violation = e.checkQueueIn(f, g, size)
		if violation == nil {
			break
		}
	}
	return violation
}

// checkQueueIn checks a grant against one state of the queues, and reports the first node that does not fit.
func (e *evidence) checkQueueIn(f forest, g *grant, size amounts) *Violation {
	queue := clusterQueuePrefix + g.spec.Tenant.ClusterQueue
	refuse := func(why string) *Violation {
		message := fmt.Sprintf("node %s was granted to %s, which %s", g.Names[0], queue, why)
		return &Violation{Rule: ruleCeiling, Node: g.Names[0], Quota: queue, Message: message}
	}
	if f[queue] == nil {
		return refuse("does not exist")
	}
	var path []string
	for key := queue; key != ""; key = f.parentOf(key) {
		if slices.Contains(path, key) {
			return refuse("is below a cycle of cohorts")
		}
		path = append(path, key)
	}
	f = f.under(path[len(path)-1])
	earlier := e.queueCharges(f, g)
	var violation *Violation
	fit := len(g.Names)
	for _, node := range f.chargesFor(queue, e.kueueRules.charge(size), e.templateOf(g.spec).Labels, false) {
		if len(node.flavors) == 0 {
			return refuse("has no flavor for it")
		}
		all := node
		all.amount = min(node.amount, maxAmount/int64(len(g.Names))) * int64(len(g.Names))
		room, limitedBy := f.roomFor(all, earlier)
		nodes := int(room / node.amount)
		// A group that rounds up may exceed a limit with one node, if part of that node is within the limit.
		if g.spec.RoundUp && room%node.amount > 0 {
			nodes++
		}
		if nodes < fit {
			fit = nodes
			message := fmt.Sprintf("node %s takes %s past its limit on %s in flavor %s: %s was left for nodes of %s",
				g.Names[fit], limitedBy, node.resource, strings.Join(node.flavors, " or "),
				quantityOf(node.resource, room), quantityOf(node.resource, node.amount))
			violation = &Violation{
				Rule: ruleCeiling, Node: g.Names[fit], Quota: limitedBy, Resource: string(node.resource),
				Message: message,
			}
		}
	}
	return violation
}

// queueCharges lists what the ClusterQueues were surely charged before a grant.
func (e *evidence) queueCharges(f forest, g *grant) (charges []queueCharge) {
	for key := range f {
		name, isQueue := strings.CutPrefix(key, clusterQueuePrefix)
		if !isQueue {
			continue
		}
		tenant := nodegroup.Tenant{ClusterQueue: name}
		for spec, cost := range e.costsOfNodes(tenant, g, e.kueueRules) {
			if spec != nil {
				charges = append(charges, f.chargesFor(key, cost, e.templateOf(spec).Labels, false)...)
			}
		}
		// Admission has added its flavor's labels to a pod's node selector. Pods with the same one are charged alike.
		requests := map[string]amounts{}
		selectors := map[string]labels.Set{}
		for p := range e.externalPods[tenant] {
			if n := e.nodes[p.Spec.NodeName]; e.boundThroughout(p) && (n == nil || n.tenant.ClusterQueue != name) {
				selector := labels.Set(p.Spec.NodeSelector).String()
				if requests[selector] == nil {
					requests[selector] = amounts{}
					selectors[selector] = p.Spec.NodeSelector
				}
				requests[selector].add(e.kueueRules.charge(p.requests))
			}
		}
		for selector, sum := range requests {
			charges = append(charges, f.chargesFor(key, sum, selectors[selector], true)...)
		}
	}
	return charges
}
