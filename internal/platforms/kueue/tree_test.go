package kueue

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// commonObjects are in every test's cluster. A manifest has one object on each line.
const commonObjects = `
{kind: ResourceFlavor, metadata: {name: reserved}, spec: {nodeLabels: {pool: reserved}}}
{kind: ResourceFlavor, metadata: {name: spot}, spec: {nodeLabels: {pool: spot}, tolerations: [{key: spot}]}}
{kind: WorkloadPriorityClass, metadata: {name: high}, value: 100}
`

var reservedCPU = queues.FlavorResource{Flavor: "reserved", Resource: corev1.ResourceCPU}

// object returns the manifest of a cluster-scoped object.
func object(kind, name string, spec ...string) string {
	return fmt.Sprintf("{kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, strings.Join(spec, ", "))
}

// localQueue returns the manifest of a LocalQueue in the namespace team.
func localQueue(name, spec string) string {
	return fmt.Sprintf("{kind: LocalQueue, metadata: {namespace: team, name: %s}, spec: {%s}}\n", name, spec)
}

// openQueue returns the manifest of a ClusterQueue that accepts every namespace, and of a LocalQueue of the same name.
func openQueue(name string, spec ...string) string {
	return object("ClusterQueue", name, append([]string{"namespaceSelector: {}"}, spec...)...) +
		localQueue(name, "clusterQueue: "+name)
}

// cpuGroup returns spec.resourceGroups with one group, which covers CPU.
func cpuGroup(flavors ...string) string {
	return "resourceGroups: [{coveredResources: [cpu], flavors: [" + strings.Join(flavors, ", ") + "]}]"
}

// cpuQuota returns one flavor of a cpuGroup. quota is the nominalQuota, which other fields may follow.
func cpuQuota(flavor, quota string) string {
	return fmt.Sprintf("{name: %s, resources: [{name: cpu, nominalQuota: %s}]}", flavor, quota)
}

func reservedQuota(quota string) string { return cpuGroup(cpuQuota("reserved", quota)) }

// build decodes a manifest together with commonObjects, and builds its queues.
func build(t *testing.T, manifest string) (*Objects, *queues.Set, []error) {
	t.Helper()
	var all []metav1.Object
	for line := range strings.Lines(commonObjects + manifest) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		data, err := yaml.YAMLToJSON([]byte(line))
		testcheck.NoError(t, err)
		var header platforms.Object
		platforms.Decode(data, &header)
		into := map[string]platforms.Resource{
			"ClusterQueue":          &ClusterQueue{},
			"Cohort":                &Cohort{},
			"LocalQueue":            &LocalQueue{},
			"ResourceFlavor":        &ResourceFlavor{},
			"WorkloadPriorityClass": &WorkloadPriorityClass{},
		}[header.Kind]
		platforms.Decode(data, into)
		all = append(all, into)
	}
	objects := Collect(all)
	set := &queues.Set{}
	problems := objects.Build(set)
	return objects, set, problems
}

func clusterQueueIn(set *queues.Set, name string) *queues.Queue {
	return set.Get(queues.Name{Kind: queues.ClusterQueue, Name: name})
}

func TestBuildComputesLimits(t *testing.T) {
	limit := func(subtreeQuota, localQuota, maxUsage int64) queues.Limit {
		return queues.Limit{SubtreeQuota: subtreeQuota, LocalQuota: localQuota, MaxUsage: maxUsage}
	}
	for name, c := range map[string]struct {
		manifest string
		// want holds each queue's and cohort's limit on reserved CPU, in millicores.
		want       map[string]queues.Limit
		wantHeight int
	}{
		"a queue without a cohort cannot borrow": {
			openQueue("a", reservedQuota("4")), map[string]queues.Limit{"a": limit(4000, 0, 4000)}, 0,
		},
		"a covered resource without a quota has none": {
			openQueue("a", cpuGroup("{name: reserved}")), map[string]queues.Limit{"a": limit(0, 0, 0)}, 0,
		},
		"a cohort has what its members lend, in either API version": {
			openQueue("a", "cohortName: all", reservedQuota("4, lendingLimit: 1, borrowingLimit: 2")) +
				openQueue("b", "cohort: all", reservedQuota("5")),
			map[string]queues.Limit{
				"a": limit(4000, 3000, 6000), "b": limit(5000, 0, queues.NoLimit), "all": limit(6000, 0, 6000),
			},
			1,
		},
		"nested cohorts add their own quota": {
			openQueue("a", "cohortName: mid", reservedQuota("4")) +
				object("Cohort", "mid", "parentName: top") + object("Cohort", "top", reservedQuota("10")),
			map[string]queues.Limit{
				"a":   limit(4000, 0, queues.NoLimit),
				"mid": limit(4000, 0, queues.NoLimit),
				"top": limit(14000, 0, 14000),
			},
			2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, set, problems := build(t, c.manifest)
			testcheck.NoError(t, errors.Join(problems...))
			got := map[string]queues.Limit{}
			for _, q := range set.All() {
				got[q.Object.Name] = q.Limit(reservedCPU)
			}
			testcheck.Equal(t, "limits", c.want, got)
			testcheck.Equal(t, "height of the root", c.wantHeight, clusterQueueIn(set, "a").Root().Height)
		})
	}
}

func TestBuildReportsProblems(t *testing.T) {
	const inCohort = "cohortName: all"
	for name, c := range map[string]struct {
		manifest, want string
		// breaksSibling is set if the problem makes the limits of the whole cohort unknown.
		breaksSibling bool
	}{
		"a negative quota": {
			openQueue("a", inCohort, reservedQuota("-1")),
			"ClusterQueue a: spec.resourceGroups[0].flavors[0].resources[0].nominalQuota: -1 is negative", true,
		},
		"a quota on a resource that is not covered": {
			openQueue("a", inCohort, cpuGroup("{name: reserved, resources: [{name: memory, nominalQuota: 1}]}")),
			`name: "memory" is not among the group's coveredResources`, true,
		},
		"a cycle of cohorts": {object("Cohort", "all", "parentName: all"), "a cycle, all > all", true},
		"a missing flavor": {
			openQueue("a", inCohort, cpuGroup(cpuQuota("gone", "1"))), `ResourceFlavor "gone" does not exist`, false,
		},
		"a group without flavors": {openQueue("a", inCohort, cpuGroup()), "needs at least one flavor", false},
		"an unknown strategy":     {openQueue("a", inCohort, "queueingStrategy: LIFO"), `got "LIFO"`, false},
		"an unknown stop policy":  {openQueue("a", inCohort, "stopPolicy: Pause"), `got "Pause"`, false},
		"a bad namespace selector": {
			object("ClusterQueue", "a", inCohort, "namespaceSelector: {matchExpressions: [{key: k, operator: Near}]}"),
			"ClusterQueue a: spec.namespaceSelector: ", false,
		},
		"an unreadable flavor":     {object("ResourceFlavor", "bad", "nodeLabels: 3"), "ResourceFlavor bad: ", false},
		"an unreadable LocalQueue": {localQueue("bad", "clusterQueue: 3"), "cannot be a JSON number", false},
		"a LocalQueue without its ClusterQueue": {
			localQueue("a", "clusterQueue: gone"),
			`LocalQueue team/a: spec.clusterQueue: ClusterQueue "gone" does not exist`, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, set, problems := build(t, c.manifest+openQueue("sibling", inCohort, reservedQuota("4")))
			testcheck.Contains(t, "problems", fmt.Sprint(problems), c.want)
			testcheck.Equal(t, "the sibling has an error", c.breaksSibling, clusterQueueIn(set, "sibling").Err != nil)
		})
	}
}
