package nudge

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
)

func TestAChangedNamespaceIsDueAtDoublingIntervals(t *testing.T) {
	pods := func(limit string) map[types.UID]corev1.ResourceQuotaSpec {
		return map[types.UID]corev1.ResourceQuotaSpec{"q": {Hard: corev1.ResourceList{"pods": resource.MustParse(limit)}}}
	}
	var n Nudger
	got := map[string][]int{}
	for round := range 100 {
		limits := map[string]map[types.UID]corev1.ResourceQuotaSpec{"raised": pods("2"), "same": pods("1")}
		if round == 0 {
			limits["raised"] = pods("1")
		}
		for namespace := range n.due(limits) {
			got[namespace] = append(got[namespace], round)
		}
	}
	if diff := cmp.Diff(map[string][]int{"raised": {1, 2, 4, 8, 16, 32}}, got); diff != "" {
		t.Errorf("rounds (-want +got):\n%s", diff)
	}
}
