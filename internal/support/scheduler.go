package support

import "slices"

// The cases that are found in a scenario's schedulerConfig.
const (
	SchedulerPlugins  Case = "change to another plugin in schedulerConfig"
	SchedulerArgs     Case = "other plugin arguments in schedulerConfig"
	SchedulerExtender Case = "extender in schedulerConfig"
	SchedulerSampling Case = "percentageOfNodesToScore in schedulerConfig"
	SchedulerBackoff  Case = "pod backoff in schedulerConfig"
)

const schedulerNameField = "spec.schedulerName"

// WithProfiles returns the target for a run whose scheduler has profiles of the given names.
func (t Target) WithProfiles(names []string) Target {
	t.profiles = names
	return t
}

// exempts reports whether a field's value is exempt from its row: it is in Unless, or names a profile of the scheduler.
func (t Target) exempts(row *Row, value string) bool {
	return row.exempts(value) || (row.Fields == schedulerNameField && slices.Contains(t.profiles, value))
}
