package quotaguard

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type ruleCase struct {
	given   []part
	want    map[string]int
	warning string
}

func runRuleCases(t *testing.T, cases map[string]ruleCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			verdict := Evaluate(snapshot(c.given...))
			if diff := cmp.Diff(c.want, headrooms(verdict)); diff != "" {
				t.Errorf("headroom (-want +got):\n%s", diff)
			}
			warnings := verdict.Warnings()
			isWanted := func(warning string) bool { return strings.Contains(warning, c.warning) }
			if c.warning != "" && !slices.ContainsFunc(warnings, isWanted) {
				t.Errorf("got the warnings %q, want one with %q", warnings, c.warning)
			}
		})
	}
}

func TestCeiling(t *testing.T) {
	fourCores := groupOf("g", "cpu=4", forNamespace("a"))
	runRuleCases(t, map[string]ruleCase{
		"pending pods do not use up the budget": {
			given: []part{fourCores, quotaIn("a", "requests.cpu=20"), podsIn("a", 10, "cpu=2")},
			want:  map[string]int{"g": 5},
		},
		"the least key of the least quota counts": {
			given: []part{fourCores, quotaIn("a", "cpu=40 limits.cpu=13"), quotaIn("a", "requests.cpu=30")},
			want:  map[string]int{"g": 3},
		},
		"live pods on other nodes are charged, and those on own nodes are not": {
			given: []part{
				groupOf("g", "cpu=4", forNamespace("a"), withNodes(1)), quotaIn("a", "cpu=20"),
				podsIn("a", 1, "cpu=5", on("elsewhere")), podsIn("a", 1, "cpu=4", on("g-0")),
				podsIn("a", 1, "cpu=9", on("elsewhere"), finished),
			},
			want: map[string]int{"g": 2},
		},
		"nodes that are starting or going are charged": {
			given: []part{
				groupOf("g", "cpu=4", forNamespace("a"), withNodes(1, starting), withNodes(2, deleting)),
				quotaIn("a", "cpu=20"),
			},
			want: map[string]int{"g": 2},
		},
		"a node that is going does not count against maxSize": {
			given: []part{
				groupOf("g", "cpu=4", forNamespace("a"), sized(0, 2), withNodes(2, deleting)), quotaIn("a", "cpu=99"),
			},
			want: map[string]int{"g": 2},
		},
		"a node that exists is charged its own size": {
			given: []part{
				groupOf("g", "cpu=4", forNamespace("a"), withNodes(1, allocatable("cpu=12"))), quotaIn("a", "cpu=20"),
			},
			want: map[string]int{"g": 2},
		},
		"and its GPUs although it does not advertise them": {
			given: []part{
				groupOf("g", "cpu=4 nvidia.com/gpu=2", forNamespace("a"), withNodes(2, allocatable("cpu=4"))),
				quotaIn("a", "requests.nvidia.com/gpu=6"),
			},
			want: map[string]int{"g": 1},
		},
		"a node is charged to the tenant on its label": {
			given: []part{
				fourCores, quotaIn("a", "cpu=20"),
				groupOf("h", "cpu=4", forNamespace("a"), withNodes(3), forNamespace("b")),
				quotaIn("b", "cpu=8"),
			},
			want: map[string]int{"g": 2, "h": 2}, warning: "group h: a is charged for 3 of its nodes",
		},
		"and not to another kind of tenant with that name": {
			given: []part{
				fourCores, quotaIn("a", "cpu=20"),
				groupOf("h", "cpu=4", forWorkspace("a"), withNodes(3), forNamespace("c")),
				workspace("a", "b", "services=1"),
			},
			want: map[string]int{"g": 5, "h": 97},
		},
		"a tenant over its GPU limit still gets CPU nodes": {
			given: []part{
				fourCores, groupOf("gpu", "cpu=4 nvidia.com/gpu=2", forNamespace("a"), withNodes(2)),
				quotaIn("a", "cpu=16 requests.nvidia.com/gpu=1"),
			},
			want: map[string]int{"g": 2, "gpu": 0},
		},
		"a resource that the node leaves out does not limit it": {
			given: []part{fourCores, quotaIn("a", "cpu=8 requests.ephemeral-storage=1Gi")},
			want:  map[string]int{"g": 2}, warning: "leaves it out",
		},
		"pods caps the nodes and counts nothing else": {
			given: []part{
				groupOf("g", "cpu=4", forNamespace("a"), withNodes(1)), quotaIn("a", "count/pods=3 pods=9"),
				podsIn("a", 3, "cpu=1", on("elsewhere")),
			},
			want: map[string]int{"g": 2},
		},
		"huge pages have their own limit, and come out of memory": {
			given: []part{
				groupOf("g", "memory=8Gi hugepages-2Mi=2Gi", forNamespace("a")), quotaIn("a", "memory=18Gi"),
				groupOf("h", "memory=8Gi hugepages-2Mi=2Gi", forNamespace("b")), quotaIn("b", "hugepages-2Mi=5Gi"),
			},
			want: map[string]int{"g": 3, "h": 2},
		},
		"a GPU key that Kubernetes ignores is not enforced": {
			given: []part{groupOf("g", "nvidia.com/gpu=1", forNamespace("a")), quotaIn("a", "limits.nvidia.com/gpu=1")},
			want:  map[string]int{"g": 100}, warning: "write requests.nvidia.com/gpu",
		},
		"a device under k8s.io is limited like any other": {
			given: []part{
				groupOf("g", "devices.k8s.io/gpu=2", forNamespace("a")), quotaIn("a", "requests.devices.k8s.io/gpu=2"),
			},
			want: map[string]int{"g": 1},
		},
		"a group that cannot be counted stops those that share its budget": {
			given: []part{
				fourCores,
				groupOf("h", "cpu=4", forNamespace("a"), func(g *Group) { g.Unreadable = errors.New("5 replicas") }),
				quotaIn("a", "cpu=99"),
			},
			want: map[string]int{"g": 0, "h": 0}, warning: "5 replicas",
		},
		"a typo in a GPU key gets the correct key suggested": {
			given: []part{fourCores, quotaIn("a", "request.nvidia.com/gpu=2")},
			want:  map[string]int{"g": 100}, warning: "write requests.nvidia.com/gpu",
		},
		"a misspelt GPU resource gets a warning": {
			given: []part{
				groupOf("g", "nvidia.com/gpu=1", forNamespace("a")), quotaIn("a", "requests.nvidia.com/gpus=1"),
			},
			want: map[string]int{"g": 100}, warning: "did quota a/q0 mean",
		},
		"a misspelt key gets a warning": {
			given: []part{fourCores, quotaIn("a", "request.cpu=4")},
			want:  map[string]int{"g": 100}, warning: "request.cpu is not a quota key",
		},
		"even beside a correct one": {
			given: []part{fourCores, quotaIn("a", "request.cpu=4 limits.cpu=8")},
			want:  map[string]int{"g": 2}, warning: "request.cpu is not a quota key",
		},
		"a namespace that is being deleted gets nothing, though its quota is gone": {
			given: []part{fourCores, func(s *Snapshot) { s.Namespaces[0].DeletionTimestamp = &metav1.Time{Time: now} }},
			want:  map[string]int{"g": 0}, warning: "namespace a is being deleted",
		},
		"rounding up passes a limit by less than one node": {
			given: []part{
				groupOf("g", "cpu=8", forNamespace("a"), roundingUp), quotaIn("a", "cpu=17"),
				groupOf("h", "cpu=8", forNamespace("b"), roundingUp), quotaIn("b", "cpu=16"),
			},
			want: map[string]int{"g": 3, "h": 2},
		},
		"a workspace pays for its namespaces' groups": {
			given: []part{
				fourCores, groupOf("h", "cpu=4", forNamespace("b"), withNodes(2)), workspace("w", "ab", "cpu=12"),
			},
			want: map[string]int{"g": 1, "h": 1},
		},
		"a workspace's group is owned by the workspaces around it, not by those that overlap it": {
			given: []part{
				groupOf("g", "cpu=4", forWorkspace("w")), workspace("w", "ab", "cpu=40"),
				workspace("around", "abc", "cpu=8"), workspace("overlap", "bc", "services=1"),
			},
			want: map[string]int{"g": 2},
		},
		"an absurd limit does not wrap round": {
			given: []part{
				groupOf("g", "cpu=4 memory=1Ei", forNamespace("a"), withNodes(20)), quotaIn("a", "cpu=1e30 memory=2Ei"),
			},
			want: map[string]int{"g": 0},
		},
		"a missing namespace gets nothing": {
			given: []part{groupOf("g", "cpu=4", forNamespace("typo"))},
			want:  map[string]int{"g": 0}, warning: "namespace typo does not exist",
		},
		"a workspace that selects nothing gets nothing": {
			given: []part{groupOf("g", "cpu=4", forWorkspace("w")), workspace("w", "", "cpu=40")},
			want:  map[string]int{"g": 0}, warning: "selects no namespace",
		},
		"a namespace with no quota is unlimited": {
			given: []part{fourCores}, want: map[string]int{"g": 100}, warning: "has no quota",
		},
		"a quota below one node says so": {
			given: []part{fourCores, quotaIn("a", "cpu=3")},
			want:  map[string]int{"g": 0}, warning: "no node can ever fit",
		},
		"pods that alone stand in the way are named": {
			given: []part{fourCores, quotaIn("a", "cpu=4"), podsIn("a", 1, "cpu=1", on("elsewhere"))},
			want:  map[string]int{"g": 0}, warning: "a/pod-0",
		},
		"nothing grows while a source cannot be read": {
			given: []part{
				fourCores, groupOf("shared", "cpu=4", sized(1, 5)),
				func(s *Snapshot) { s.Unreadable = errors.New("forbidden") },
			},
			want: map[string]int{"g": 0, "shared": 0}, warning: "forbidden",
		},
	})
}

func TestStrandedQuota(t *testing.T) {
	// With a maxSize of 1, the size of a node is not what keeps quota unused.
	for maxSize, want := range map[int]corev1.ResourceList{100: list("cpu=4"), 2: list("cpu=4"), 1: nil} {
		group := groupOf("g", "cpu=8 memory=1Gi", forNamespace("a"), sized(0, maxSize))
		got := Evaluate(snapshot(group, quotaIn("a", "cpu=20 memory=100Gi"))).Groups[0].Stranded
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("stranded with maxSize %d (-want +got):\n%s", maxSize, diff)
		}
	}
}

func TestRefusalNamesTheFigures(t *testing.T) {
	s := snapshot(groupOf("g", "nvidia.com/gpu=2", forNamespace("a"), withNodes(1)),
		quotaIn("a", "requests.nvidia.com/gpu=5"))
	_, err := NewRound(nil).Check(s, "g", 2)
	refusal, ok := errors.AsType[*RefusalError](err)
	if !ok || refusal.Fit != 1 || refusal.Limit.Key != corev1.ResourceName("requests.nvidia.com/gpu") {
		t.Fatalf("got %v, want a refusal in which one node fits", err)
	}
	want := "group g cannot grow by 2, 1 would fit: quota a/q0, requests.nvidia.com/gpu: 2 of 5 taken"
	if err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
}
