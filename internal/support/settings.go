package support

import (
	"cmp"
	"fmt"
)

// Flag checks a flag that the built-in loop does not follow. source says where it was given.
func (t Target) Flag(source, name, value string) []Finding {
	row := rowOfFlag(name)
	if t.RealAutoscaler || t.levelOf(row) != Unplayed || row.excepts(value) {
		return nil
	}
	const format = "%s: --%s is not simulated by the built-in loop, so %s; use --autoscaler for a real one"
	return []Finding{{Name: "--" + name, Warning: fmt.Sprintf(format, source, name, cmp.Or(row.Note, unknownEffect))}}
}

// DroppedFlag checks a flag of the configuration that a run does not pass on to its autoscaler.
func (t Target) DroppedFlag(source, name, value string) []Finding {
	row := rowOfFlag(name)
	if row.Live == Harmless || row.excepts(value) {
		return nil
	}
	const format = "%s: --%s does not reach a run's autoscaler; repeat it under the scenario's autoscalerFlags"
	return []Finding{{Name: "--" + name, Warning: fmt.Sprintf(format, source, name)}}
}

func rowOfFlag(name string) *Row {
	for row := range rows {
		if lists(row.Flags, name) {
			return row
		}
	}
	return unlisted
}
