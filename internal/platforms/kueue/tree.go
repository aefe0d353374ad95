package kueue

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// Build adds the ClusterQueues, their cohorts and their LocalQueues to a set, and returns what is wrong with them.
func (o *Objects) Build(set *queues.Set) (problems []error) {
	b := &treeBuilder{
		set:     set,
		flavors: map[string]*queues.Flavor{},
		quotas:  map[*queues.Queue]map[queues.FlavorResource]parsedQuota{},
		parents: map[*queues.Queue]*queues.Queue{},
	}
	for _, f := range o.Flavors {
		if f.Err != nil {
			problems = append(problems, f.Err)
			continue
		}
		b.flavors[f.Name] = &queues.Flavor{
			Name: f.Name, NodeLabels: f.Spec.NodeLabels, NodeTaints: f.Spec.NodeTaints, Tolerations: f.Spec.Tolerations,
		}
	}
	for _, cohort := range o.Cohorts {
		q := b.add(&cohort.Object, cohort.Spec.ResourceGroups)
		q.Err = cmp.Or(q.Err, checkWeight(&cohort.Object, cohort.Spec.FairSharing))
	}
	for _, cohort := range o.Cohorts {
		b.joinCohort(b.get(queues.Cohort, cohort.Name), cohort.Spec.ParentName)
	}
	for _, queue := range o.ClusterQueues {
		q := b.add(&queue.Object, queue.Spec.ResourceGroups)
		if o.Configuration != nil {
			q.ResourceRules = o.Configuration.Resources
		}
		b.joinCohort(q, cmp.Or(queue.Spec.CohortName, queue.Spec.Cohort))
	}
	queues.Link(b.parents, "spec.parentName")
	b.propagateErrors()
	b.computeLimits()

	// Kueue keeps a queue with one of these errors inactive, but its cohort still has its quota.
	for _, queue := range o.ClusterQueues {
		q := b.get(queues.ClusterQueue, queue.Name)
		groupsErr := b.addResourceGroups(q, queue)
		selectorErr := addNamespaces(q, queue)
		q.Err = cmp.Or(q.Err, groupsErr, selectorErr, checkPolicies(queue))
	}
	for _, q := range b.all {
		if q.Err != nil {
			problems = append(problems, q.Err)
		}
	}
	return append(problems, b.routeLocalQueues(o.LocalQueues)...)
}

// treeBuilder holds the state of one call of Build.
type treeBuilder struct {
	set *queues.Set
	// all lists the queues and cohorts that this call has added. The set may hold those of other schedulers too.
	all     []*queues.Queue
	flavors map[string]*queues.Flavor
	quotas  map[*queues.Queue]map[queues.FlavorResource]parsedQuota
	parents map[*queues.Queue]*queues.Queue
}

// parsedQuota is a ResourceQuota in integer amounts. A limit that is not set is queues.NoLimit.
type parsedQuota struct{ nominal, borrowingLimit, lendingLimit int64 }

// noQuota is the quota of a FlavorResource that a queue does not list: no nominal quota, and no limit on borrowing or
// lending.
var noQuota = parsedQuota{borrowingLimit: queues.NoLimit, lendingLimit: queues.NoLimit}

func (b *treeBuilder) get(kind, name string) *queues.Queue {
	return b.set.Get(queues.Name{Kind: kind, Name: name})
}

// add adds a ClusterQueue or a Cohort to the set, and parses its quotas. Its Limits are computed later.
func (b *treeBuilder) add(object *platforms.Object, groups []ResourceGroup) *queues.Queue {
	q := &queues.Queue{Object: object.Reference(), Limits: map[queues.FlavorResource]queues.Limit{}, Err: object.Err}
	b.set.Add(q)
	b.all = append(b.all, q)
	quotas, err := parseQuotas(groups)
	b.quotas[q] = quotas
	if err != nil && q.Err == nil {
		q.Err = object.Errorf("%w", err)
	}
	return q
}

// joinCohort records a queue's parent, and creates that cohort if no object defines it. An empty name means no parent.
func (b *treeBuilder) joinCohort(q *queues.Queue, cohort string) {
	if cohort == "" {
		return
	}
	if b.get(queues.Cohort, cohort) == nil {
		implied := &platforms.Object{}
		implied.TypeMeta = metav1.TypeMeta{APIVersion: q.Object.APIVersion, Kind: queues.Cohort}
		implied.Name = cohort
		b.add(implied, nil)
	}
	b.parents[q] = b.get(queues.Cohort, cohort)
}

// parseQuotas parses the quota of each covered resource in each flavor. Its error starts with the field.
func parseQuotas(groups []ResourceGroup) (map[queues.FlavorResource]parsedQuota, error) {
	parsed := map[queues.FlavorResource]parsedQuota{}
	for i, group := range groups {
		for j, flavor := range group.Flavors {
			// A covered resource that a flavor leaves out must not become unlimited.
			for _, name := range group.CoveredResources {
				parsed[queues.FlavorResource{Flavor: flavor.Name, Resource: name}] = noQuota
			}
			for k, quota := range flavor.Resources {
				values, err := quota.parse()
				if err == nil && !slices.Contains(group.CoveredResources, quota.Name) {
					err = fmt.Errorf("name: %q is not among the group's coveredResources", quota.Name)
				}
				if err != nil {
					return nil, fmt.Errorf("spec.resourceGroups[%d].flavors[%d].resources[%d].%w", i, j, k, err)
				}
				parsed[queues.FlavorResource{Flavor: flavor.Name, Resource: quota.Name}] = values
			}
		}
	}
	return parsed, nil
}

// parse rounds the quantities down to integer amounts. Its error names the first field that is not valid.
func (q ResourceQuota) parse() (_ parsedQuota, err error) {
	parse := func(field string, text *resources.Text) int64 {
		if text == nil {
			return queues.NoLimit
		}
		quantity, cause := text.Parse()
		if cause != nil && err == nil {
			err = fmt.Errorf("%s: %w", field, cause)
		}
		return resources.RoundDown(q.Name, quantity)
	}
	parsed := parsedQuota{
		nominal:        parse("nominalQuota", &q.NominalQuota),
		borrowingLimit: parse("borrowingLimit", q.BorrowingLimit),
		lendingLimit:   parse("lendingLimit", q.LendingLimit),
	}
	return parsed, err
}

// propagateErrors gives one member's error to every queue of its tree, whose joint limits are then unknown.
func (b *treeBuilder) propagateErrors() {
	for _, q := range b.all {
		q.Root().Err = cmp.Or(q.Root().Err, q.Err)
	}
	for _, q := range b.all {
		q.Err = cmp.Or(q.Err, q.Root().Err)
	}
}

// computeLimits sets the Limits and the Height of every queue, except in a tree that has an error.
func (b *treeBuilder) computeLimits() {
	children := map[*queues.Queue][]*queues.Queue{}
	for _, q := range b.all {
		children[q.Parent] = append(children[q.Parent], q)
	}
	for _, root := range children[nil] {
		if root.Err == nil {
			b.computeSubtreeLimits(root, children)
		}
	}
}

// computeSubtreeLimits sets the Limits and the Height of a queue and its descendants, from the bottom up. A queue's
// SubtreeQuota is its nominal quota plus what its children lend. A root can neither borrow nor lend.
func (b *treeBuilder) computeSubtreeLimits(q *queues.Queue, children map[*queues.Queue][]*queues.Queue) {
	subtreeQuota := map[queues.FlavorResource]int64{}
	for fr, quota := range b.quotas[q] {
		subtreeQuota[fr] = quota.nominal
	}
	for _, child := range children[q] {
		b.computeSubtreeLimits(child, children)
		q.Height = max(q.Height, child.Height+1)
		for fr, limit := range child.Limits {
			subtreeQuota[fr] = resources.Sum(subtreeQuota[fr], limit.SubtreeQuota-limit.LocalQuota)
		}
	}
	for fr, amount := range subtreeQuota {
		limit := queues.Limit{SubtreeQuota: amount, MaxUsage: amount}
		if q.Parent != nil {
			quota, listed := b.quotas[q][fr]
			if !listed {
				quota = noQuota
			}
			limit.LocalQuota = max(amount-quota.lendingLimit, 0)
			limit.MaxUsage = resources.Sum(amount, quota.borrowingLimit)
		}
		q.Limits[fr] = limit
	}
}

// addResourceGroups sets a ClusterQueue's resource groups. It returns an error if a ResourceFlavor is missing, and then
// uses a flavor without labels in its place. A group that has no flavors is an error too, and ends the list.
func (b *treeBuilder) addResourceGroups(q *queues.Queue, object *ClusterQueue) (err error) {
	for i, given := range object.Spec.ResourceGroups {
		group := queues.ResourceGroup{Resources: given.CoveredResources}
		for j, named := range given.Flavors {
			flavor := b.flavors[named.Name]
			if flavor == nil {
				flavor = &queues.Flavor{Name: named.Name}
				err = cmp.Or(err, object.Errorf(
					"spec.resourceGroups[%d].flavors[%d].name: ResourceFlavor %q does not exist", i, j, named.Name))
			}
			group.Flavors = append(group.Flavors, flavor)
		}
		if len(group.Flavors) == 0 {
			return object.Errorf("spec.resourceGroups[%d].flavors: needs at least one flavor", i)
		}
		q.ResourceGroups = append(q.ResourceGroups, group)
	}
	return err
}

// addNamespaces sets a ClusterQueue's namespace selector. As in Kueue, a queue without one accepts no namespace.
func addNamespaces(q *queues.Queue, object *ClusterQueue) error {
	if object.Spec.NamespaceSelector == nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.NamespaceSelector)
	if err != nil {
		return object.Errorf("spec.namespaceSelector: %w", err)
	}
	q.Namespaces = selector
	return nil
}

// routeLocalQueues routes each LocalQueue to its ClusterQueue, and returns an error for each that it cannot route.
func (b *treeBuilder) routeLocalQueues(localQueues []*LocalQueue) (problems []error) {
	for _, local := range localQueues {
		q := b.get(queues.ClusterQueue, local.Spec.ClusterQueue)
		switch {
		case local.Err != nil:
			problems = append(problems, local.Err)
		case q == nil:
			problems = append(problems,
				local.Errorf("spec.clusterQueue: ClusterQueue %q does not exist", local.Spec.ClusterQueue))
		default:
			b.set.Route(queues.Name{Kind: queues.LocalQueue, Namespace: local.Namespace, Name: local.Name}, q)
		}
	}
	return problems
}
