package queues

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// newLendingCohort returns two queues with a nominal quota of 10 each. a lends only 6 and may borrow only 5, so the
// cohort has 16.
func newLendingCohort() (a, b *Queue) {
	cohort := newCPUQueue(Cohort, "cohort", nil, fixedLimit(16), reserved)
	a = newCPUQueue(ClusterQueue, "a", cohort, Limit{SubtreeQuota: 10, LocalQuota: 4, MaxUsage: 15}, reserved)
	b = newCPUQueue(ClusterQueue, "b", cohort, Limit{SubtreeQuota: 10, MaxUsage: NoLimit}, reserved)
	return a, b
}

func TestAvailable(t *testing.T) {
	type result struct {
		CohortUsed, Available, Admissible int64
		LimitedBy                         string
	}
	for name, c := range map[string]struct {
		addedToA []int64
		addedToB int64
		want     result
	}{
		"an idle queue has its own cap":               {nil, 0, result{0, 15, 15, "a"}},
		"local quota is not charged to the cohort":    {[]int64{3}, 0, result{0, 12, 12, "a"}},
		"usage above the local quota is charged":      {[]int64{3, 4}, 0, result{3, 8, 8, "a"}},
		"a release reaches the cohort":                {[]int64{7, -5}, 0, result{0, 13, 13, "a"}},
		"a sibling has borrowed":                      {nil, 14, result{14, 6, 6, "cohort"}},
		"only Admissible subtracts a cohort's excess": {nil, 19, result{19, 4, 1, "cohort"}},
		"a queue is over its own cap":                 {[]int64{17}, 0, result{13, -2, -2, "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newLendingCohort()
			usage := NewUsage()
			for _, amount := range c.addedToA {
				usage.Add(a, reservedCPU, amount)
			}
			usage.Add(b, reservedCPU, c.addedToB)
			available, limitedBy := usage.Available(a, reservedCPU)
			testcheck.Equal(t, "queue a", c.want, result{
				CohortUsed: usage.Used(a.Root(), reservedCPU),
				Available:  available,
				Admissible: usage.Admissible(a, reservedCPU),
				LimitedBy:  limitedBy.Object.Name,
			})
		})
	}
}

func TestPotentialAvailable(t *testing.T) {
	a, b := newLendingCohort()
	testcheck.Equal(t, "with a borrowing limit", int64(15), a.PotentialAvailable(reservedCPU))
	testcheck.Equal(t, "with only the cohort's limit", int64(16), b.PotentialAvailable(reservedCPU))
	testcheck.Equal(t, "with no limit in the tree", int64(NoLimit), a.PotentialAvailable(spotCPU))
}

func TestUsageChargeInfersTheFlavor(t *testing.T) {
	onSpot := labels.Set{"pool": "spot"}
	onReserved := labels.Set{"pool": "reserved"}
	for name, c := range map[string]struct {
		selector, nodeLabels   labels.Set
		pods                   int
		wantReserved, wantSpot int64
	}{
		"by the node selector":          {onSpot, nil, 1, 0, 5},
		"by the node":                   {nil, onSpot, 1, 0, 5},
		"the selector takes precedence": {onReserved, onSpot, 1, 5, 0},
		"else the first with room":      {nil, nil, 2, 5, 5},
		"else the first":                {nil, nil, 3, 10, 5},
	} {
		t.Run(name, func(t *testing.T) {
			q := newCPUQueue(ClusterQueue, "q", nil, fixedLimit(8), reserved, spot)
			pod := PodUsage{Requests: resources.Amounts{cpu: 5}, NodeSelector: c.selector, NodeLabels: c.nodeLabels}
			usage := NewUsage()
			for range c.pods {
				usage.Charge(q, pod, func(FlavorResource, int64) {})
			}
			testcheck.Equal(t, "reserved", c.wantReserved, usage.Used(q, reservedCPU))
			testcheck.Equal(t, "spot", c.wantSpot, usage.Used(q, spotCPU))
		})
	}
}
