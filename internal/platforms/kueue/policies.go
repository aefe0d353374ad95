package kueue

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/platforms"
)

// The values of a ClusterQueue's policies.
const (
	bestEffortFIFO = "BestEffortFIFO"
	strictFIFO     = "StrictFIFO"

	stopPolicyNone         = "None"
	stopPolicyHold         = "Hold"
	stopPolicyHoldAndDrain = "HoldAndDrain"

	tryNextFlavor = "TryNextFlavor"
	mayStopSearch = "MayStopSearch"

	borrowingOverPreemption = "BorrowingOverPreemption"
	preemptionOverBorrowing = "PreemptionOverBorrowing"

	never                     = "Never"
	anyPriority               = "Any"
	lowerPriority             = "LowerPriority"
	lowerOrNewerEqualPriority = "LowerOrNewerEqualPriority"
)

// policies is a ClusterQueue's policies, with their defaults.
type policies struct {
	isStrictFIFO bool
	// stopsAtBorrowing and stopsAtPreemption end the search for a flavor at the first that fits in that way.
	stopsAtBorrowing, stopsAtPreemption bool
	// prefersPreemption ranks flavors by how far they borrow first, and by whether they preempt second.
	prefersPreemption bool

	withinClusterQueue, reclaimWithinCohort string
	// borrowsWithinCohort lets a workload that borrows preempt others of lower priority, up to maxPriorityThreshold.
	borrowsWithinCohort  bool
	maxPriorityThreshold int32
}

func policiesOf(object *ClusterQueue) policies {
	fungibility, preemption := &object.Spec.FlavorFungibility, &object.Spec.Preemption
	return policies{
		isStrictFIFO:         object.Spec.QueueingStrategy == strictFIFO,
		stopsAtBorrowing:     fungibility.WhenCanBorrow != tryNextFlavor,
		stopsAtPreemption:    cmp.Or(fungibility.WhenCanPreempt, tryNextFlavor) != tryNextFlavor,
		prefersPreemption:    fungibility.Preference == preemptionOverBorrowing,
		withinClusterQueue:   cmp.Or(preemption.WithinClusterQueue, never),
		reclaimWithinCohort:  cmp.Or(preemption.ReclaimWithinCohort, never),
		borrowsWithinCohort:  preemption.BorrowWithinCohort.Policy == lowerPriority,
		maxPriorityThreshold: ptr.Deref(preemption.BorrowWithinCohort.MaxPriorityThreshold, math.MaxInt32),
	}
}

func (p *policies) mayPreempt() bool {
	return p.withinClusterQueue != never || p.reclaimWithinCohort != never
}

// checkPolicies rejects the policy values that Kueue's CRD rejects. They would otherwise be simulated as the default.
// Borrow and Preempt are v1beta1's names for MayStopSearch.
func checkPolicies(object *ClusterQueue) error {
	spec := &object.Spec
	fungibility, preemption := &spec.FlavorFungibility, &spec.Preemption
	for _, field := range []struct {
		path, value string
		allowed     []string
	}{
		{"queueingStrategy", spec.QueueingStrategy, []string{bestEffortFIFO, strictFIFO}},
		{"stopPolicy", spec.StopPolicy, []string{stopPolicyNone, stopPolicyHold, stopPolicyHoldAndDrain}},
		{
			"flavorFungibility.whenCanBorrow", fungibility.WhenCanBorrow,
			[]string{mayStopSearch, "Borrow", tryNextFlavor},
		},
		{
			"flavorFungibility.whenCanPreempt", fungibility.WhenCanPreempt,
			[]string{mayStopSearch, "Preempt", tryNextFlavor},
		},
		{
			"flavorFungibility.preference", fungibility.Preference,
			[]string{borrowingOverPreemption, preemptionOverBorrowing},
		},
		{
			"preemption.withinClusterQueue", preemption.WithinClusterQueue,
			[]string{never, lowerPriority, lowerOrNewerEqualPriority},
		},
		{"preemption.reclaimWithinCohort", preemption.ReclaimWithinCohort, []string{never, lowerPriority, anyPriority}},
		{"preemption.borrowWithinCohort.policy", preemption.BorrowWithinCohort.Policy, []string{never, lowerPriority}},
	} {
		if field.value != "" && !slices.Contains(field.allowed, field.value) {
			last := len(field.allowed) - 1
			return object.Errorf("spec.%s: want %s or %s, got %q",
				field.path, strings.Join(field.allowed[:last], ", "), field.allowed[last], field.value)
		}
	}
	switch p := policiesOf(object); {
	case p.borrowsWithinCohort && p.reclaimWithinCohort == never:
		return object.Errorf("spec.preemption.borrowWithinCohort: needs a reclaimWithinCohort other than Never")
	case fungibility.Preference != "" && (p.stopsAtBorrowing || p.stopsAtPreemption):
		return object.Errorf("spec.flavorFungibility.preference: " +
			"needs TryNextFlavor for both whenCanBorrow and whenCanPreempt")
	}
	return checkWeight(&object.Object, spec.FairSharing)
}

func checkWeight(object *platforms.Object, sharing FairSharing) error {
	if _, err := sharing.weight(); err != nil {
		return object.Errorf("spec.fairSharing.weight: %w", err)
	}
	return nil
}

// weight returns the weight, which is 1 by default.
func (f FairSharing) weight() (float64, error) {
	if f.Weight == nil {
		return 1, nil
	}
	quantity, err := f.Weight.Parse()
	return quantity.AsFloat64Slow(), err
}
