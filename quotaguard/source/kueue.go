package source

import "github.com/quotamark/quotamark/internal/platforms/kueue"

// kueueSource reads Kueue's queues, cohorts and flavors.
var kueueSource = source{
	name: "kueue",
	kinds: []Kind{
		lenient[kueue.ClusterQueue](kueue.ClusterQueueKind),
		lenient[kueue.Cohort](kueue.CohortKind),
		lenient[kueue.ResourceFlavor](kueue.FlavorKind),
		lenient[kueue.LocalQueue](kueue.LocalQueueKind),
		lenient[kueue.WorkloadPriorityClass](kueue.PriorityClassKind).inManifestsOnly(),
	},
	optional: true,
	add: func(r *Reading, in input) {
		r.queues.Unreadable = in.denied
		// If any kind may not be listed, build nothing: an incomplete cohort tree would give wrong limits.
		if in.denied == nil {
			r.addProblems(kueue.Collect(in.objects).Build(r.queues)...)
		}
	},
}
