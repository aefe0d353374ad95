package source

import "github.com/quotamark/quotamark/internal/platforms/kueue"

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
	add: func(r *Reading, in found) {
		// A part of the tree would give wrong limits.
		if r.queues.Unreadable = in.denied; in.denied == nil {
			r.note(kueue.Collect(in.objects).Build(r.queues)...)
		}
	},
}
