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

const clusterQueueLabel = "kueue.x-k8s.io/cluster-queue-name"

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

type kueueQuota struct {
	Name                         corev1.ResourceName
	NominalQuota                 resource.Quantity
	BorrowingLimit, LendingLimit *resource.Quantity
}

func (a *Auditor) onKueue(c change[*unstructured.Unstructured]) {
	spec, err := fieldOf[kueueSpec](c.object, "spec")
	if name := cmp.Or(spec.CohortName, spec.Cohort, spec.ParentName); name != "" {
		spec.parent = "Cohort " + name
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
		if spec != nil && len(spec.ResourceGroups) > 0 && strings.HasPrefix(key, "ClusterQueue ") {
			return true
		}
	}
	return false
}

// slot is a resource of one flavor.
type slot struct {
	flavor   string
	resource corev1.ResourceName
}

func (f forest) parentOf(key string) string {
	if spec := f[key]; spec != nil {
		return spec.parent
	}
	return ""
}

// under keeps one tree, and the flavors.
func (f forest) under(root string) forest {
	tree := forest{}
	for key, spec := range f {
		above := key
		// A cycle in another tree would never end.
		for i := 0; above != root && above != "" && i < len(f); i++ {
			above = f.parentOf(above)
		}
		if above == root || strings.HasPrefix(key, "ResourceFlavor ") {
			tree[key] = spec
		}
	}
	return tree
}

func (f forest) quotaOf(key string, s slot) kueueQuota {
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

// totals is the quota of a queue or a cohort with all that its members lend, the part of that
// which it does not lend itself, and its use.
func (f forest) totals(key string, s slot, footprints map[string]map[slot]int64) (subtree, kept, used int64) {
	quota := f.quotaOf(key, s)
	subtree, used = amountOf(s.resource, quota.NominalQuota), footprints[key][s]
	if !strings.HasPrefix(key, "Cohort ") {
		return subtree, quota.kept(subtree), used
	}
	for member, spec := range f {
		if spec.parent == key {
			has, keeps, uses := f.totals(member, s, footprints)
			subtree, used = plus(subtree, has-keeps), plus(used, max(uses-keeps, 0))
		}
	}
	return subtree, quota.kept(subtree), used
}

func (q kueueQuota) kept(subtree int64) int64 {
	if q.LendingLimit == nil {
		return 0
	}
	return max(subtree-amountOf(q.Name, *q.LendingLimit), 0)
}

// checkQueue passes a grant that any one state of the queues allows.
func (e *evidence) checkQueue(g *grant, size amounts) (violation *Violation) {
	for _, f := range e.forests() {
		if violation = e.checkQueueIn(f, g, size); violation == nil {
			break
		}
	}
	return violation
}

func (e *evidence) checkQueueIn(f forest, g *grant, size amounts) *Violation {
	queue := "ClusterQueue " + g.spec.Tenant.ClusterQueue
	refuse := func(why string) *Violation {
		message := fmt.Sprintf("node %s was granted to %s, which %s", g.Names[0], queue, why)
		return &Violation{Rule: "ceiling", Node: g.Names[0], Quota: queue, Message: message}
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
	for _, node := range f.chargesFor(queue, size, e.templateOf(g.spec).Labels, false) {
		if len(node.flavors) == 0 {
			return refuse("has no flavor for it")
		}
		all := node
		all.amount = min(node.amount, largest/int64(len(g.Names))) * int64(len(g.Names))
		room, limitedBy := f.roomFor(all, earlier)
		nodes := int(room / node.amount)
		// Rounding up may pass a limit once, if some of the node was still within it.
		if g.spec.RoundUp && room%node.amount > 0 {
			nodes++
		}
		if nodes < fit {
			fit = nodes
			message := fmt.Sprintf("node %s takes %s past its limit on %s in flavor %s: %s was left for nodes of %s",
				g.Names[fit], limitedBy, node.resource, strings.Join(node.flavors, " or "),
				quantityOf(node.resource, room), quantityOf(node.resource, node.amount))
			violation = &Violation{
				Rule: "ceiling", Node: g.Names[fit], Quota: limitedBy, Resource: string(node.resource),
				Message: message,
			}
		}
	}
	return violation
}

// queueCharges lists what the ClusterQueues were surely charged before a grant.
func (e *evidence) queueCharges(f forest, g *grant) (charges []queueCharge) {
	for key := range f {
		name, isQueue := strings.CutPrefix(key, "ClusterQueue ")
		if !isQueue {
			continue
		}
		tenant := nodegroup.Tenant{ClusterQueue: name}
		for spec, cost := range e.costsOfNodes(tenant, g) {
			if spec != nil {
				charges = append(charges, f.chargesFor(key, cost, e.templateOf(spec).Labels, false)...)
			}
		}
		// Admission has added its flavor's labels to a pod's node selector. Pods with the same one are charged alike.
		requests, selectors := map[string]amounts{}, map[string]labels.Set{}
		for p := range e.guests[tenant] {
			if n := e.nodes[p.Spec.NodeName]; e.held(p) && (n == nil || n.tenant.ClusterQueue != name) {
				selector := labels.Set(p.Spec.NodeSelector).String()
				if requests[selector] == nil {
					requests[selector], selectors[selector] = amounts{}, p.Spec.NodeSelector
				}
				requests[selector].add(p.requests)
			}
		}
		for selector, sum := range requests {
			charges = append(charges, f.chargesFor(key, sum, selectors[selector], true)...)
		}
	}
	return charges
}
