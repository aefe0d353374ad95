package support

import (
	"cmp"
	"fmt"
)

// CheckFlag returns a finding for a cluster-autoscaler flag that the built-in loop ignores, unless the flag is harmless
// or the run has a real autoscaler. source says where the flag was given, for the warning.
func (t Target) CheckFlag(source, name, value string) []Finding {
	row := rowOfFlag(name)
	if t.RealAutoscaler || t.levelOf(row) != Unplayed || row.exempts(value) {
		return nil
	}
	const format = "%s: --%s is not simulated by the built-in loop, so %s; use --autoscaler for a real one"
	return []Finding{{Name: "--" + name, Warning: fmt.Sprintf(format, source, name, cmp.Or(row.Note, unknownEffect))}}
}

// CheckDroppedFlag returns a finding for a flag in the configuration that a run does not pass on to its autoscaler,
// unless the flag is harmless. source says where the flag was given, for the warning.
func (t Target) CheckDroppedFlag(source, name, value string) []Finding {
	row := rowOfFlag(name)
	if row.Live == Harmless || row.exempts(value) {
		return nil
	}
	const format = "%s: --%s does not reach a run's autoscaler; repeat it under the scenario's autoscalerFlags"
	return []Finding{{Name: "--" + name, Warning: fmt.Sprintf(format, source, name)}}
}

// rowOfFlag returns the first row that lists a flag, or unlisted if there is none.
func rowOfFlag(name string) *Row {
	for row := range rows {
		if listMatches(row.Flags, name) {
			return row
		}
	}
	return unlisted
}
