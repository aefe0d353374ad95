package auditor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	a.kueue.record(key, unlessGone(c.gone || err != nil, spec), a.noteChange(c.since))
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

// checkQueue checks the ceiling of a group that a ClusterQueue owns, for nodes of the given size. The grant passes if
// any one state of the queues allows it.
func (e *evidence) checkQueue(g *grant, size amounts) (violation *Violation) {
	for _, f := range e.forests {
		violation = e.checkQueueIn(f, g, size)
		if violation == nil {
			break
		}
	}
	return violation
}

// checkQueueIn checks a grant against one state of the queues, and reports the first node that does not fit.
func (e *evidence) checkQueueIn(f *forest, g *grant, size amounts) *Violation {
	queue := clusterQueuePrefix + g.spec.Tenant.ClusterQueue
	refuse := func(why string) *Violation {
		message := fmt.Sprintf("node %s was granted to %s, which %s", g.Names[0], queue, why)
		return &Violation{Rule: ruleCeiling, Node: g.Names[0], Quota: queue, Message: message}
	}
	if f.specs[queue] == nil {
		return refuse("does not exist")
	}
	var path []string
	for key := queue; key != ""; key = f.parentOf(key) {
		if slices.Contains(path, key) {
			return refuse("is below a cycle of cohorts")
		}
		path = append(path, key)
	}
	earlier := e.queueCharges(f.lastCharges[:0], f, path[len(path)-1], g)
	f.lastCharges = earlier
	var violation *Violation
	fit := len(g.Names)
	for _, node := range f.chargesFor(queue, e.kueueRules.charge(size), e.templateOf(g.spec).Labels, false) {
		if len(node.flavors) == 0 {
			return refuse("has no flavor for it")
		}
		all := node
		all.amount = times(node.amount, int64(len(g.Names)))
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

// queueCharges appends what a ClusterQueue, or all those below a cohort, were surely charged before a grant.
func (e *evidence) queueCharges(charges []queueCharge, f *forest, key string, g *grant) []queueCharge {
	name, isQueue := strings.CutPrefix(key, clusterQueuePrefix)
	if !isQueue {
		for _, member := range f.members[key] {
			charges = e.queueCharges(charges, f, member, g)
		}
		return charges
	}
	add := func(each []queueCharge, count int64) {
		for _, c := range each {
			c.amount = times(c.amount, count)
			charges = append(charges, c)
		}
	}
	tenant := nodegroup.Tenant{ClusterQueue: name}
	for nodes := range e.nodesBefore(g, tenant) {
		if nodes.spec != nil {
			add(e.chargesOfNode(f, key, nodes), nodes.count)
		}
	}
	for t := range e.externalPods[tenant] {
		if count := e.countBound(t); count > 0 && e.tenantOfNodes(t).ClusterQueue != name {
			// Admission has added its flavor's labels to a pod's node selector.
			add(f.chargesFor(key, e.kueueRules.charge(t.pod.requests), t.pod.Spec.NodeSelector, true), count)
		}
	}
	return charges
}

// chargesOfNode returns what a queue is charged for each of some nodes. It is cached for those like their template.
func (e *evidence) chargesOfNode(f *forest, queue string, nodes countedNodes) []queueCharge {
	key := groupInQueue{nodes.spec, queue}
	charges, isCached := f.nodeCharges[key]
	if !isCached || !nodes.isLikeTemplate {
		charges = f.chargesFor(queue, e.kueueRules.charge(nodes.cost), e.templateOf(nodes.spec).Labels, false)
	}
	if !isCached && nodes.isLikeTemplate {
		f.nodeCharges[key] = charges
	}
	return charges
}
