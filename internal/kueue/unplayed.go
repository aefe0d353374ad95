package kueue

import "github.com/quotamark/quotamark/internal/custom"

// Unplayed names what the objects ask for and Admission does not play.
func (o *Objects) Unplayed() (warnings []string) {
	note := func(object *custom.Object, asked bool, field string) {
		if asked {
			warning := object.Errorf("spec.%s is not played, so Kueue itself may admit other workloads", field)
			warnings = append(warnings, warning.Error())
		}
	}
	preempts := func(policy string) bool { return policy != "" && policy != "Never" }
	for _, q := range o.ClusterQueues {
		spec := &q.Spec
		note(&q.Object,
			preempts(spec.Preemption.WithinClusterQueue) || preempts(spec.Preemption.ReclaimWithinCohort), "preemption")
		note(&q.Object, spec.FairSharing != nil, "fairSharing")
		note(&q.Object, spec.AdmissionScope != nil, "admissionScope")
		note(&q.Object, len(spec.AdmissionChecks) > 0, "admissionChecks")
		note(&q.Object, spec.AdmissionChecksStrategy != nil, "admissionChecksStrategy")
		note(&q.Object, spec.ConcurrentAdmissionPolicy != nil, "concurrentAdmissionPolicy")
		note(&q.Object, spec.StopPolicy == "HoldAndDrain", "stopPolicy's drain")
	}
	for _, cohort := range o.Cohorts {
		note(&cohort.Object, cohort.Spec.FairSharing != nil, "fairSharing")
	}
	for _, q := range o.LocalQueues {
		note(&q.Object, q.Spec.FairSharing != nil, "fairSharing")
		note(&q.Object, q.Spec.StopPolicy == "HoldAndDrain", "stopPolicy's drain")
	}
	for _, flavor := range o.Flavors {
		note(&flavor.Object, flavor.Spec.TopologyName != "", "topologyName")
	}
	return warnings
}
