package kueue

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func withPriority(priority int32) func(*Member) {
	return func(m *Member) { m.Template.Spec.Priority = &priority }
}

func withFairSharing(c *Configuration) {
	c.FairSharingStrategies = []string{LessThanOrEqualToFinalShare, LessThanInitialShare}
}

// playInTurn submits members a minute apart. It returns a + for each that is admitted in the end and a - for each
// other, and the reasons for all evictions.
func playInTurn(s *Scheduler, members []Member) (admitted string, reasons []string) {
	var all []Outcome
	for i, m := range members {
		now := start.Add(time.Duration(i) * time.Minute)
		m.Meta.CreationTimestamp = metav1.NewTime(now)
		outcomes, changes := submit(s, now, m)
		all = append(all, outcomes...)
		for _, eviction := range changes.Evicted {
			reasons = append(reasons, eviction.Reason)
		}
	}
	for _, o := range all {
		admitted += map[bool]string{true: "+", false: "-"}[o.Queue != nil]
	}
	return admitted, reasons
}

func TestPreemption(t *testing.T) {
	const inCohort = "cohortName: all"
	four := reservedQuota("4")
	lender := openQueue("b", inCohort, four)
	preempting := func(policies string) string { return openQueue("a", inCohort, four, "preemption: {"+policies+"}") }
	high := withPriority(10)
	for name, c := range map[string]struct {
		manifest    string
		configure   func(*Configuration)
		members     []Member
		want        string
		wantReasons []string
	}{
		"none by default": {
			manifest: openQueue("a", four),
			members:  []Member{job("a", "4"), job("a", "4", high)},
			want:     "+-",
		},
		"the newest of the lowest priority goes": {
			manifest: preempting("withinClusterQueue: LowerPriority"),
			members:  []Member{job("a", "1"), job("a", "1"), job("a", "2", withPriority(5)), job("a", "1", high)},
			want:     "+-++", wantReasons: []string{"InClusterQueue"},
		},
		"a victim that is not needed stays": {
			manifest: preempting("withinClusterQueue: LowerPriority"),
			members:  []Member{job("a", "3"), job("a", "1"), job("a", "3", high)},
			want:     "-++", wantReasons: []string{"InClusterQueue"},
		},
		"an equal priority is safe": {
			manifest: preempting("withinClusterQueue: LowerPriority"),
			members:  []Member{job("a", "4"), job("a", "1")},
			want:     "+-",
		},
		"nobody goes if that would not be enough": {
			manifest: preempting("withinClusterQueue: LowerPriority"),
			members:  []Member{job("a", "2", high), job("a", "2"), job("a", "3", withPriority(5))},
			want:     "++-",
		},
		"a queue reclaims only what is borrowed": {
			manifest: preempting("reclaimWithinCohort: Any") + lender,
			members:  []Member{job("b", "4", high), job("b", "4", high), job("a", "4"), job("a", "1")},
			want:     "+-+-", wantReasons: []string{"InCohortReclamation"},
		},
		"LowerPriority does not reclaim from a higher one": {
			manifest: preempting("reclaimWithinCohort: LowerPriority") + lender,
			members:  []Member{job("b", "8", high), job("a", "4")},
			want:     "+-",
		},
		"a workload that borrows does not reclaim": {
			manifest: preempting("reclaimWithinCohort: Any") + lender,
			members:  []Member{job("b", "8"), job("a", "5", high)},
			want:     "+-",
		},
		"unless borrowWithinCohort lets it": {
			manifest: preempting("reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority}") + lender,
			members:  []Member{job("b", "8"), job("a", "5", high)},
			want:     "-+", wantReasons: []string{"InCohortReclaimWhileBorrowing"},
		},
		"fair sharing evens out what two queues borrow": {
			manifest:  preempting("reclaimWithinCohort: Any") + lender + object("Cohort", "all", four),
			configure: withFairSharing,
			members: []Member{
				job("b", "4"), job("b", "2"), job("b", "2"), job("a", "4"), job("a", "2"), job("a", "2"),
			},
			want: "++-++-", wantReasons: []string{"InCohortFairSharing"},
		},
		"a greater weight keeps a greater share": {
			manifest: preempting("reclaimWithinCohort: Any") + object("Cohort", "all", four) +
				openQueue("b", inCohort, four, "fairSharing: {weight: 9}"),
			configure: withFairSharing,
			members:   []Member{job("b", "4"), job("b", "2"), job("b", "2"), job("a", "4"), job("a", "2")},
			want:      "++++-",
		},
	} {
		t.Run(name, func(t *testing.T) {
			admitted, reasons := playInTurn(newScheduler(t, c.manifest, c.configure), c.members)
			testcheck.Equal(t, "admitted", c.want, admitted)
			testcheck.Equal(t, "reasons", c.wantReasons, reasons)
		})
	}
}
