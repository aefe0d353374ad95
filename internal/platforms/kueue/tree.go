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
		terms:   map[*queues.Queue]map[queues.FlavorResource]terms{},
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
		b.add(&cohort.Object, cohort.Spec.ResourceGroups)
	}
	for _, cohort := range o.Cohorts {
		b.join(b.get(queues.Cohort, cohort.Name), cohort.Spec.ParentName)
	}
	for _, queue := range o.ClusterQueues {
		b.join(b.add(&queue.Object, queue.Spec.ResourceGroups), cmp.Or(queue.Spec.CohortName, queue.Spec.Cohort))
	}
	queues.Link(b.parents, "spec.parentName")
	b.spreadErrors()
	b.addUpLimits()

	// Kueue keeps a queue with one of these errors inactive, but its cohort still has its quota.
	for _, queue := range o.ClusterQueues {
		q := b.get(queues.ClusterQueue, queue.Name)
		q.Err = cmp.Or(q.Err, b.addResourceGroups(q, queue), addNamespaces(q, queue), checkPolicies(queue))
	}
	for _, q := range b.all {
		if q.Err != nil {
			problems = append(problems, q.Err)
		}
	}
	return append(problems, b.route(o.LocalQueues)...)
}

type treeBuilder struct {
	set     *queues.Set
	all     []*queues.Queue
	flavors map[string]*queues.Flavor
	terms   map[*queues.Queue]map[queues.FlavorResource]terms
	parents map[*queues.Queue]*queues.Queue
}

// terms is a parsed ResourceQuota.
type terms struct{ nominal, borrowing, lending int64 }

var noTerms = terms{borrowing: queues.NoLimit, lending: queues.NoLimit}

func (b *treeBuilder) get(kind, name string) *queues.Queue {
	return b.set.Get(queues.Name{Kind: kind, Name: name})
}

func (b *treeBuilder) add(object *platforms.Object, groups []ResourceGroup) *queues.Queue {
	q := &queues.Queue{Object: object.Reference(), Limits: map[queues.FlavorResource]queues.Limit{}, Err: object.Err}
	b.set.Add(q)
	b.all = append(b.all, q)
	var err error
	if b.terms[q], err = parseTerms(groups); err != nil && q.Err == nil {
		q.Err = object.Errorf("%w", err)
	}
	return q
}

func (b *treeBuilder) join(q *queues.Queue, cohort string) {
	if cohort == "" {
		return
	}
	if b.get(queues.Cohort, cohort) == nil {
		implied := &platforms.Object{}
		implied.APIVersion, implied.Kind, implied.Name = q.Object.APIVersion, queues.Cohort, cohort
		b.add(implied, nil)
	}
	b.parents[q] = b.get(queues.Cohort, cohort)
}

func parseTerms(groups []ResourceGroup) (map[queues.FlavorResource]terms, error) {
	parsed := map[queues.FlavorResource]terms{}
	for i, group := range groups {
		for j, flavor := range group.Flavors {
			// A covered resource that a flavor leaves out must not become unlimited.
			for _, name := range group.CoveredResources {
				parsed[queues.FlavorResource{Flavor: flavor.Name, Resource: name}] = noTerms
			}
			for k, quota := range flavor.Resources {
				t, err := quota.parse()
				if err == nil && !slices.Contains(group.CoveredResources, quota.Name) {
					err = fmt.Errorf("name: %q is not among the group's coveredResources", quota.Name)
				}
				if err != nil {
					return nil, fmt.Errorf("spec.resourceGroups[%d].flavors[%d].resources[%d].%w", i, j, k, err)
				}
				parsed[queues.FlavorResource{Flavor: flavor.Name, Resource: quota.Name}] = t
			}
		}
	}
	return parsed, nil
}

func (q ResourceQuota) parse() (_ terms, err error) {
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
	parsed := terms{
		nominal:   parse("nominalQuota", &q.NominalQuota),
		borrowing: parse("borrowingLimit", q.BorrowingLimit),
		lending:   parse("lendingLimit", q.LendingLimit),
	}
	return parsed, err
}

// spreadErrors gives a member's error to its whole tree, whose joint limits are then unknown.
func (b *treeBuilder) spreadErrors() {
	for _, q := range b.all {
		q.Root().Err = cmp.Or(q.Root().Err, q.Err)
	}
	for _, q := range b.all {
		q.Err = cmp.Or(q.Err, q.Root().Err)
	}
}

func (b *treeBuilder) addUpLimits() {
	children := map[*queues.Queue][]*queues.Queue{}
	for _, q := range b.all {
		children[q.Parent] = append(children[q.Parent], q)
	}
	for _, root := range children[nil] {
		if root.Err == nil {
			b.addUp(root, children)
		}
	}
}

func (b *treeBuilder) addUp(q *queues.Queue, children map[*queues.Queue][]*queues.Queue) {
	own := map[queues.FlavorResource]int64{}
	for slot, t := range b.terms[q] {
		own[slot] = t.nominal
	}
	for _, child := range children[q] {
		b.addUp(child, children)
		q.Height = max(q.Height, child.Height+1)
		for slot, limit := range child.Limits {
			own[slot] = resources.Sum(own[slot], limit.SubtreeQuota-limit.LocalQuota)
		}
	}
	for slot, amount := range own {
		limit := queues.Limit{SubtreeQuota: amount, PotentialAvailable: amount}
		if q.Parent != nil {
			t, listed := b.terms[q][slot]
			if !listed {
				t = noTerms
			}
			limit.LocalQuota, limit.PotentialAvailable = max(amount-t.lending, 0), resources.Sum(amount, t.borrowing)
		}
		q.Limits[slot] = limit
	}
}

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

func addNamespaces(q *queues.Queue, object *ClusterQueue) (err error) {
	if object.Spec.NamespaceSelector == nil {
		return nil
	}
	if q.Namespaces, err = metav1.LabelSelectorAsSelector(object.Spec.NamespaceSelector); err != nil {
		return object.Errorf("spec.namespaceSelector: %w", err)
	}
	return nil
}

// checkPolicies refuses what Kueue's CRD would, and what would otherwise be played as the default.
func checkPolicies(object *ClusterQueue) error {
	switch spec := &object.Spec; {
	case !slices.Contains([]string{"", "BestEffortFIFO", "StrictFIFO"}, spec.QueueingStrategy):
		return object.Errorf("spec.queueingStrategy: want BestEffortFIFO or StrictFIFO, got %q", spec.QueueingStrategy)
	case !slices.Contains([]string{"", "None", "Hold", "HoldAndDrain"}, spec.StopPolicy):
		return object.Errorf("spec.stopPolicy: want None, Hold or HoldAndDrain, got %q", spec.StopPolicy)
	}
	return nil
}

func (b *treeBuilder) route(localQueues []*LocalQueue) (problems []error) {
	for _, local := range localQueues {
		switch q := b.get(queues.ClusterQueue, local.Spec.ClusterQueue); {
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
