package quotaguard

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
)

// trackedCluster applies each change both to a Tracker and to lists, from which it builds a whole snapshot.
type trackedCluster struct {
	tracker *Tracker
	// empty has the limits and the groups, with no node or pod.
	empty *Snapshot
	// nodes is indexed like the groups.
	nodes []int
	pods  []runningPod
	// ceilings and footprints hold the last values that TakeChanges has given.
	ceilings   map[*nodegroup.Spec]int
	footprints map[string]int64
}

// runningPod is a pod on the first node of a group.
type runningPod struct {
	namespace, queue string
	cores, group     int
}

func (p runningPod) addTo(s *Snapshot) {
	admitted := func(pod *corev1.Pod) {
		if p.queue != "" {
			pod.Labels = map[string]string{queues.ClusterQueueLabel: p.queue}
		}
	}
	podsIn(p.namespace, 1, fmt.Sprint("cpu=", p.cores), on(s.Groups[p.group].Name+"-0"), admitted)(s)
}

func (c *trackedCluster) addPods(p runningPod, count int) {
	s := *c.empty
	p.addTo(&s)
	c.tracker.AddPods(s.Groups[p.group].Spec, Tally{Pod: s.Pods[0], Count: count})
}

// changeAtRandom adds or removes a node or a pod. It adds no node past a ceiling, and removes none that has a pod.
func (c *trackedCluster) changeAtRandom(random *rand.Rand, queueNames []string) {
	group := random.IntN(len(c.nodes))
	spec := c.empty.Groups[group].Spec
	hasPods := slices.ContainsFunc(c.pods, func(p runningPod) bool { return p.group == group })
	switch action := random.IntN(6); {
	case action <= 1 && c.tracker.Headroom(spec) > 0:
		c.nodes[group]++
		c.tracker.AddNodes(spec, 1)
	case action == 2 && (c.nodes[group] > 1 || (c.nodes[group] == 1 && !hasPods)):
		c.nodes[group]--
		c.tracker.AddNodes(spec, -1)
	case action == 3 && c.nodes[group] > 0:
		p := runningPod{[]string{"a", "b"}[random.IntN(2)], queueNames[random.IntN(len(queueNames))], 1, group}
		p.cores += random.IntN(2)
		c.pods = append(c.pods, p)
		c.addPods(p, 1)
	case action == 4 && len(c.pods) > 0:
		i := random.IntN(len(c.pods))
		c.addPods(c.pods[i], -1)
		c.pods = slices.Delete(c.pods, i, i+1)
	}
}

func (c *trackedCluster) wholeSnapshot() *Snapshot {
	s := *c.empty
	s.Groups = slices.Clone(s.Groups)
	for i := range s.Groups {
		withNodes(c.nodes[i])(&s.Groups[i])
	}
	for _, p := range c.pods {
		p.addTo(&s)
	}
	return &s
}

func (c *trackedCluster) takeChanges() {
	changes := c.tracker.TakeChanges()
	for _, change := range changes.Ceilings {
		c.ceilings[change.Group] = change.After
	}
	maps.Copy(c.footprints, usedByLimit(changes.Footprints))
}

// usedByLimit returns what each footprint uses. It leaves out the cohorts, which a Tracker does not report.
func usedByLimit(footprints []Footprint) map[string]int64 {
	used := map[string]int64{}
	for _, f := range footprints {
		if f.Quota.Object.Kind != string(queues.Cohort) {
			used[fmt.Sprint(f.Quota, " ", f.limited())] = f.Used.MilliValue()
		}
	}
	return used
}

func randomQuotas(_ *testing.T, random *rand.Rand) *Snapshot {
	cores := func(most int) string { return fmt.Sprint("cpu=", 1+random.IntN(most)) }
	budget := &nodegroup.Budget{Name: "cores", Limits: list(cores(40))}
	budgeted := func(g *Group) { g.Budgets = []*nodegroup.Budget{budget} }
	return snapshot(
		quotaIn("a", cores(30)), quotaIn("b", cores(30)), workspace("w", "ab", cores(50)),
		groupOf("of-a", cores(4), forNamespace("a")),
		groupOf("also-of-a", cores(4), forNamespace("a"), budgeted),
		groupOf("of-b", cores(4), forNamespace("b"), roundingUp),
		groupOf("of-w", cores(4), forWorkspace("w"), budgeted),
	)
}

// After any changes, a Tracker has the ceilings and the footprints that Evaluate finds in the whole cluster, and has
// reported them.
func TestATrackerAgreesWithEvaluate(t *testing.T) {
	allQueues := []string{"", "q0", "q1", "q2", "q3"}
	for name, kind := range map[string]struct {
		generate func(*testing.T, *rand.Rand) *Snapshot
		queues   []string
	}{
		"quotas and a budget": {randomQuotas, []string{""}},
		"cohorts": {func(t *testing.T, random *rand.Rand) *Snapshot {
			return randomTree(random).snapshot(t)
		}, allQueues},
		"flavors": {func(t *testing.T, random *rand.Rand) *Snapshot {
			return randomFlavoredCluster(random).snapshot(t)
		}, allQueues},
	} {
		t.Run(name, func(t *testing.T) {
			atCeiling := map[bool]int{}
			for seed := range uint64(40) {
				random := rand.New(rand.NewPCG(seed, 0))
				empty := kind.generate(t, random)
				groupOf("shared", "cpu=4")(empty)
				c := &trackedCluster{
					tracker: NewTracker(empty), empty: empty, nodes: make([]int, len(empty.Groups)),
					ceilings: map[*nodegroup.Spec]int{}, footprints: map[string]int64{},
				}
				for step := range 30 {
					for range 3 {
						c.changeAtRandom(random, kind.queues)
					}
					at := fmt.Sprintf("seed %d, step %d: ", seed, step)
					want := Evaluate(c.wholeSnapshot())
					for _, g := range empty.Groups {
						room, limit := want.Ceiling(g.Name)
						testcheck.Equal(t, at+"the headroom of "+g.Name, room, c.tracker.Headroom(g.Spec))
						testcheck.Equal(t, at+"the limit of "+g.Name, limit.String(), c.tracker.Limit(g.Spec).String())
						atCeiling[room == 0]++
					}
					c.takeChanges()
					for _, g := range empty.Groups[:len(empty.Groups)-1] {
						room, _ := want.Ceiling(g.Name)
						testcheck.Equal(t, at+"the reported ceiling of "+g.Name, room, c.ceilings[g.Spec])
					}
					testcheck.Equal(t, at+"the reported footprints", usedByLimit(want.Footprints()), c.footprints)
					if t.Failed() {
						return
					}
				}
			}
			if atCeiling[true] < 500 || atCeiling[false] < 500 {
				t.Errorf("got %d groups at their ceilings and %d below, want at least 500 of each",
					atCeiling[true], atCeiling[false])
			}
		})
	}
}
