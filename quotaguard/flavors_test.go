package quotaguard

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// flavoredCluster has one modelTree for each flavor. They have the same shape, and limits of their own.
type flavoredCluster struct {
	trees []modelTree
	// zones holds the zone that each flavor's nodeLabels name, or "" for a flavor that has none.
	zones  []string
	groups []*flavoredGroup
}

type flavoredGroup struct {
	// queue is an index into each tree.
	queue        int
	zone         string
	cores, nodes int
}

func randomFlavoredCluster(random *rand.Rand) *flavoredCluster {
	c, shape := &flavoredCluster{}, random.Uint64()
	for range 2 + random.IntN(2) {
		tree := randomTree(rand.New(rand.NewPCG(shape, 0)))
		for _, q := range tree {
			q.drawLimits(random)
			// Small quotas keep the search for a division short.
			q.nominal, q.lending = q.nominal/3, map[bool]int{true: unset, false: q.lending / 3}[q.lending == unset]
		}
		c.trees, c.zones = append(c.trees, tree), append(c.zones, []string{"", "", "a", "b"}[random.IntN(4)])
	}
	for range 4 {
		zone := []string{"a", "b"}[random.IntN(2)]
		c.groups = append(c.groups, &flavoredGroup{queue: 3 + random.IntN(3), zone: zone, cores: 1 + random.IntN(3)})
	}
	return c
}

// canDivide tries every way to charge the cores of the groups from the given one on to the flavors that suit them.
// left is what is still to be charged of that group, and flavor the first flavor that may get it.
func (c *flavoredCluster) canDivide(group, flavor, left int) bool {
	if left == 0 {
		if group++; group == len(c.groups) {
			return true
		}
		return c.canDivide(group, 0, c.groups[group].cores*c.groups[group].nodes)
	}
	if flavor == len(c.trees) {
		return false
	}
	g, tree := c.groups[group], c.trees[flavor]
	if zone := c.zones[flavor]; zone == "" || zone == g.zone {
		tree[g.queue].elsewhere++
		fits := tree.isWithinLimits() && c.canDivide(group, flavor, left-1)
		if tree[g.queue].elsewhere--; fits {
			return true
		}
	}
	return c.canDivide(group, flavor+1, left)
}

func (tree modelTree) isWithinLimits() bool {
	for _, q := range tree {
		has, uses := tree.totals(q)
		if q.parent != nil {
			has += q.borrowing
		}
		if uses > has {
			return false
		}
	}
	return true
}

func (c *flavoredCluster) snapshot(t *testing.T) *Snapshot {
	var objects []metav1.Object
	for i, zone := range c.zones {
		flavor := &kueue.ResourceFlavor{}
		if flavor.Name = fmt.Sprint("f", i); zone != "" {
			flavor.Spec.NodeLabels = map[string]string{"zone": zone}
		}
		objects = append(objects, flavor)
	}
	for i, q := range c.trees[0] {
		var flavors []string
		for f, tree := range c.trees {
			flavors = append(flavors, tree[i].flavor(fmt.Sprint("f", f)))
		}
		objects = append(objects, q.objectWith(strings.Join(flavors, ",")))
	}
	s := snapshot()
	for i, g := range c.groups {
		place := func(group *Group) {
			group.Tenant.ClusterQueue, group.Labels = c.trees[0][g.queue].name, map[string]string{"zone": g.zone}
		}
		groupOf(fmt.Sprint("g", i), fmt.Sprint("cpu=", g.cores), place, withNodes(g.nodes))(s)
	}
	s.Queues = &queues.Set{}
	testcheck.NoError(t, errors.Join(kueue.Collect(objects).Build(s.Queues)...))
	return s
}

// In whatever order dedicated groups ask, a node is granted exactly when some division of all nodes among the
// flavors is within every limit.
func TestNoOrderOfGrantsPassesTheFlavorsJointLimits(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		c, round := randomFlavoredCluster(random), NewRound(nil)
		for step := range 10 {
			i, count := random.IntN(len(c.groups)), 1+random.IntN(2)
			approval, err := round.Check(c.snapshot(t), fmt.Sprint("g", i), count)
			c.groups[i].nodes += count
			fits := c.canDivide(-1, 0, 0)
			if (err == nil) != fits {
				t.Fatalf("seed %d, step %d: %d more for group %d: got the error %v, but a search says that fits is %t",
					seed, step, count, i, err, fits)
			}
			if outcomes[fits]++; fits {
				round.Granted(approval)
			} else {
				c.groups[i].nodes -= count
			}
		}
	}
	if outcomes[true] < 500 || outcomes[false] < 500 {
		t.Errorf("got %d grants and %d refusals, want at least 500 of each", outcomes[true], outcomes[false])
	}
}
