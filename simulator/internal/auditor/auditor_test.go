package auditor

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/nodegroup"
)

// past builds an auditor's history for namespace a, without a cluster.
type past struct{ *Auditor }

func cores(n int64) corev1.ResourceList {
	return corev1.ResourceList{"cpu": *resource.NewQuantity(n, resource.DecimalSI)}
}

func newPast(tenant string, limit int64) past {
	group := &nodegroup.Spec{Name: "g", MaxSize: 99, Tenant: nodegroup.Tenant{Namespace: tenant}, Resources: cores(4)}
	p := past{&Auditor{config: Config{ScanInterval: 10 * time.Second}, groups: map[string]*nodegroup.Spec{"g": group}, history: newHistory()}}
	p.namespaces.record("a", &namespace{}, time.Time{})
	return p.limit(limit, time.Time{})
}

func (p past) limit(n int64, since time.Time) past {
	p.quotas.record("a/q", new(newQuota("a", "q", corev1.ResourceQuotaSpec{Hard: cores(n)})), since)
	return p
}

func (p past) pods(count int, size int64, node string) past {
	for range count {
		p.onPod(change[*corev1.Pod]{object: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "a", UID: types.UID(fmt.Sprint(len(p.history.pods)))},
			Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cores(size)}}}},
		}})
	}
	return p
}

func (p past) granted(count int) past {
	for range count {
		p.nodes[fmt.Sprint("earlier-", len(p.nodes))] = &node{group: "g", granted: time.Now().Add(-time.Millisecond)}
	}
	return p
}

// cancelled adds a node that registered so long ago, although it had been given up.
func (p past) cancelled(registered time.Duration) past {
	p.nodes["late"] = &node{group: "g", granted: time.Now().Add(-time.Hour), left: time.Now().Add(-time.Hour), registered: time.Now().Add(-registered)}
	return p
}

func TestTheLargestGrantThatPasses(t *testing.T) {
	for name, c := range map[string]struct {
		past past
		want int
	}{
		"whole nodes within the limit":           {newPast("a", 19), 4},
		"earlier grants count in full":           {newPast("a", 20).granted(3), 2},
		"a cancelled node that registers counts": {newPast("a", 20).cancelled(time.Minute), 4},
		"but not before a watch can show it":     {newPast("a", 20).cancelled(-time.Minute), 5},
		"pods on other nodes are charged":        {newPast("a", 20).pods(1, 9, "other"), 2},
		"a quota lowered just now is forgiven":   {newPast("a", 20).limit(4, time.Now()), 5},
		"a tenant that does not exist gets none": {newPast("b", 20), 0},
		"shared nodes need pods":                 {newPast("", 20), 0},
		"only those within quota count":          {newPast("", 20).pods(100, 2, ""), 5},
		"on top of the bound ones":               {newPast("", 20).pods(4, 2, "other").pods(100, 2, ""), 3},
		"less the nodes on their way":            {newPast("", 20).pods(100, 2, "").granted(4), 1},
		"a pod that fits no node earns none":     {newPast("", 20).pods(2, 5, ""), 0},
	} {
		t.Run(name, func(t *testing.T) {
			g := &grant{Group: "g", Time: time.Now()}
			for len(g.Names) < 50 {
				g.Names = append(g.Names, fmt.Sprint("node-", len(g.Names)))
				if violation := c.past.judgeGrant(g); violation != nil {
					if want := fmt.Sprint("node-", c.want); violation.Node != want {
						t.Errorf("the first node that breaks the promise is %s, want %s: %s", violation.Node, want, violation.Message)
					}
					return
				}
			}
			t.Error("no grant breaks the promise")
		})
	}
}
