package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
)

func TestPlaceAll(t *testing.T) {
	twoZones := withNodes(node("n0", zone("a")), node("n1", zone("b")))
	runPackCases(t, []packCase{
		{name: "no nodes", pods: sized("1"), want: assignment{unplaced}},
		{
			name:    "a small pod fits after a large one has failed",
			objects: twoZones, pods: sized("3", "3", "3", "1"), want: assignment{0, 1, unplaced, 0},
		},
		{
			name:    "all nodes are full",
			objects: twoZones, pods: sized("3", "3", "3", "3"), want: assignment{0, 1, unplaced, unplaced},
		},
		{
			name:    "only a tolerating pod uses a tainted node",
			objects: withNodes(node("n0", tainted(corev1.TaintEffectNoSchedule)), node("n1")),
			pods:    pods{pod("web"), pod("db", tolerant)}, want: assignment{1, 0},
		},
		{
			name: "bound and placed pods hold their host ports",
			objects: withNodes(
				node("n0", running(pod("db", hostPort(80)))), node("n1", running(pod("db", cpu("4")))), node("n2")),
			pods: replicas(2, "web", hostPort(80)), want: assignment{2, unplaced},
		},
		{
			name:    "anti-affinity gives each replica a node",
			objects: twoZones, pods: replicas(3, "web", avoids("web", hostKey)), want: assignment{0, 1, unplaced},
		},
		{
			name:    "a placed pod's anti-affinity applies to later pods",
			objects: twoZones, pods: pods{pod("db", avoids("web", hostKey)), pod("web")}, want: assignment{0, 1},
		},
		{
			name:    "spread returns to a zone once the other has caught up",
			objects: twoZones, pods: replicas(4, "web", spread(zoneKey)), want: assignment{0, 1, 0, 1},
		},
		{
			name:    "affinity is retried after its target is placed",
			objects: twoZones, pods: pods{pod("web", near("db", zoneKey)), pod("db", selectsZone("b"))},
			want: assignment{1, 1},
		},
		{
			name:    "a chain of affinity takes several retries",
			objects: twoZones,
			pods: pods{
				pod("web", near("cache", zoneKey)), pod("cache", near("db", zoneKey)), pod("db", selectsZone("b")),
			},
			want: assignment{1, 1, 1},
		},
		{
			name:    "accept restricts only the pods that are not plain",
			objects: twoZones, pods: append(replicas(2, "web", hostPort(80)), pod("db")),
			accept: func(*placement.PendingPod) []int { return []int{1} },
			want:   assignment{1, unplaced, 0},
		},
	})
}
