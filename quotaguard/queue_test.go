package quotaguard

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
)

// modelQueue is a ClusterQueue or a cohort, in plain integers. A limit of unset is left out.
type modelQueue struct {
	name                        string
	parent                      *modelQueue
	nominal, borrowing, lending int
	// The rest is for a ClusterQueue, which has one group of its own name.
	cores, nodes, elsewhere int
}

const unset = 1000

type modelTree []*modelQueue

func randomTree(random *rand.Rand) modelTree {
	top := &modelQueue{name: "top"}
	tree := modelTree{top, {name: "left", parent: top}, {name: "right", parent: top}}
	for i := range 4 {
		parent := []*modelQueue{nil, top, tree[1], tree[1], tree[2]}[random.IntN(5)]
		tree = append(tree, &modelQueue{name: fmt.Sprint("q", i), parent: parent, cores: 1 + random.IntN(4)})
	}
	for _, q := range tree {
		q.drawLimits(random)
	}
	return tree
}

func (q *modelQueue) drawLimits(random *rand.Rand) {
	q.nominal, q.borrowing, q.lending = random.IntN(12), unset, unset
	if q.parent != nil && random.IntN(2) == 0 {
		q.borrowing = random.IntN(8)
	}
	if q.parent != nil && random.IntN(3) == 0 {
		q.lending = random.IntN(q.nominal + 1)
	}
}

// totals is what a queue has with what its members lend it, and what it and they use of that.
func (tree modelTree) totals(q *modelQueue) (has, uses int) {
	has, uses = q.nominal, q.nodes*q.cores+q.elsewhere
	for _, member := range tree {
		if member.parent == q {
			memberHas, memberUses := tree.totals(member)
			lent := min(memberHas, member.lending)
			has, uses = has+lent, uses+max(memberUses-(memberHas-lent), 0)
		}
	}
	return has, uses
}

// grow adds nodes to a queue, unless that adds to a use which is then past its limit.
func (tree modelTree) grow(q *modelQueue, count int) bool {
	before := map[*modelQueue]int{}
	for _, each := range tree {
		_, before[each] = tree.totals(each)
	}
	q.nodes += count
	for _, each := range tree {
		has, uses := tree.totals(each)
		if each.parent != nil {
			has += each.borrowing
		}
		if uses > has && uses > before[each] {
			q.nodes -= count
			return false
		}
	}
	return true
}

// flavor is the JSON of its limits, under a flavor's name.
func (q *modelQueue) flavor(name string) string {
	terms := fmt.Sprint(`"nominalQuota": `, q.nominal)
	for field, limit := range map[string]int{"borrowingLimit": q.borrowing, "lendingLimit": q.lending} {
		if limit != unset {
			terms += fmt.Sprintf(", %q: %d", field, limit)
		}
	}
	return fmt.Sprintf(`{"name": %q, "resources": [{"name": "cpu", %s}]}`, name, terms)
}

func (q *modelQueue) objectWith(flavors string) metav1.Object {
	var object platforms.Resource = &kueue.Cohort{}
	kind, parent := queues.Cohort, ""
	if q.cores > 0 {
		object, kind = &kueue.ClusterQueue{}, queues.ClusterQueue
	}
	if q.parent != nil {
		parent = q.parent.name
	}
	platforms.Decode(fmt.Appendf(nil, `{"kind": %q, "metadata": {"name": %q},
		"spec": {"namespaceSelector": {}, "cohortName": %[3]q, "parentName": %[3]q, "resourceGroups": [
		{"coveredResources": ["cpu"], "flavors": [%[4]s]}]}}`,
		kind, q.name, parent, flavors), object)
	return object
}

func (tree modelTree) snapshot(t *testing.T) *Snapshot {
	flavor := &kueue.ResourceFlavor{}
	flavor.Name = "any"
	s, objects := snapshot(), []metav1.Object{flavor}
	for _, q := range tree {
		objects = append(objects, q.objectWith(q.flavor("any")))
		if q.cores > 0 {
			owned := func(g *Group) { g.Tenant.ClusterQueue = q.name }
			admitted := func(p *corev1.Pod) { p.Labels = map[string]string{queues.ClusterQueueLabel: q.name} }
			nodes := []groupOption{owned, withNodes(q.nodes / 2), withNodes(q.nodes-q.nodes/2, starting)}
			groupOf(q.name, fmt.Sprint("cpu=", q.cores), nodes...)(s)
			podsIn("a", q.elsewhere, "cpu=1", on("other"), admitted)(s)
		}
	}
	s.Queues = &queues.Set{}
	testcheck.NoError(t, errors.Join(kueue.Collect(objects).Build(s.Queues)...))
	return s
}

// In whatever order queues ask, a request is granted exactly when it takes no queue or cohort past a limit.
func TestGrantsToQueuesAreExactlyWhatFits(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		tree, round := randomTree(random), NewRound(nil)
		for step := range 50 {
			i := random.IntN(4)
			q := tree[3+i]
			switch random.IntN(8) {
			case 0:
				tree[random.IntN(len(tree))].drawLimits(random)
			case 1:
				q.elsewhere = random.IntN(5)
			case 2:
				q.nodes = random.IntN(q.nodes + 1)
			case 3:
				round = NewRound(Evaluate(tree.snapshot(t)))
			default:
				s, count := tree.snapshot(t), 1+random.IntN(3)
				approval, err := round.Check(s, q.name, count)
				headroom, fits := Evaluate(s).Groups[i].Headroom, tree.grow(q, count)
				if (err == nil) != fits || (count <= headroom) != fits {
					t.Fatalf("seed %d, step %d: %d more for %+v: got the error %v and a headroom of %d, "+
						"want both to agree with the model, in which fits is %t",
						seed, step, count, *q, err, headroom, fits)
				}
				if outcomes[fits]++; fits {
					round.Granted(approval)
				}
			}
		}
	}
	if outcomes[true] < 500 || outcomes[false] < 500 {
		t.Errorf("got %d grants and %d refusals, want at least 500 of each", outcomes[true], outcomes[false])
	}
}

func TestAFullCohortNamesTheSiblingAndItsIdleRoom(t *testing.T) {
	cohort := &modelQueue{name: "lab", borrowing: unset, lending: unset}
	member := func(name string, nodes int) *modelQueue {
		return &modelQueue{
			name: name, parent: cohort, nominal: 8, borrowing: unset, lending: unset, cores: 4, nodes: nodes,
		}
	}
	s := modelTree{cohort, member("waiting", 0), member("sibling", 4)}.snapshot(t)
	admittedBy := func(queue string) podOption {
		return func(p *corev1.Pod) { p.Labels = map[string]string{queues.ClusterQueueLabel: queue} }
	}
	podsIn("a", 3, "cpu=1", on("sibling-0"), admittedBy("sibling"))(s)
	podsIn("b", 1, "cpu=4", admittedBy("waiting"), func(p *corev1.Pod) {
		p.Spec.NodeSelector = map[string]string{nodegroup.GroupLabel: "waiting"}
	})(s)
	verdict := Evaluate(s)
	const want = "sibling, where 13 of 16 cpu are idle"
	testcheck.Contains(t, "the group's limit", verdict.Groups[0].Limit.String(), want)
	testcheck.Contains(t, "the pod's reason", verdict.Waiting()[0].Detail, want)
}
