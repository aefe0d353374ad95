package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The standard columns.
const (
	tenant   = "tenant"
	name     = "name"
	submit   = "submit"
	start    = "start"
	end      = "end"
	duration = "duration"
	pods     = "pods"
	cpu      = "cpu"
	memory   = "memory"
	gpus     = "gpus"
	gpuType  = "gpuType"
	priority = "priority"
)

var standardColumns = []string{tenant, submit, duration, end, name, start, pods, cpu, memory, gpus, gpuType, priority}

// timeUnits holds the length of each unit in seconds.
var timeUnits = map[string]float64{"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 24 * 3600}

// dateUnit is the unit of times that are written as compact dates, such as 20260403093000.
const dateUnit = "date"

// timestampUnits holds the units of the submit, start and end columns.
var timestampUnits = func() map[string]float64 {
	all := maps.Clone(timeUnits)
	all[dateUnit] = 1
	return all
}()

// units holds the units that each column allows, each with its size in seconds, cores or bytes.
var units = map[string]map[string]float64{
	submit: timestampUnits, start: timestampUnits, end: timestampUnits, duration: timeUnits,
	cpu: {"cores": 1, "m": 1e-3},
	memory: {
		"bytes": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
	},
}

// Check validates Columns and Units, and returns the first field that is wrong, and why. Both are empty if none is.
func (o Options) Check() (field, cause string) {
	for _, column := range slices.Sorted(maps.Keys(o.Columns)) {
		if !slices.Contains(standardColumns, column) {
			return "columns." + column, "is no column; write one of " + strings.Join(standardColumns, ", ")
		}
		if normalizeHeading(o.Columns[column]) == "" {
			return "columns." + column, "needs the name that the column has in the file"
		}
	}
	for _, column := range slices.Sorted(maps.Keys(o.Units)) {
		if units[column] == nil {
			return "units." + column, "has no unit; write one of " + keysOf(units)
		}
		if unit := o.Units[column]; units[column][unit] == 0 {
			return "units." + column, fmt.Sprintf("%q is no unit; write one of %s", unit, keysOf(units[column]))
		}
	}
	return "", ""
}

func keysOf[V any](m map[string]V) string { return strings.Join(slices.Sorted(maps.Keys(m)), ", ") }

// unitName returns the unit that the options give a column, or "" for the default. A unit for any of submit, start and
// end applies to all of a job's timestamps that have none of their own.
func (o Options) unitName(column string) string {
	if column == submit || column == eligible || column == start || column == end {
		return cmp.Or(o.Units[column], o.Units[submit], o.Units[start], o.Units[end])
	}
	return o.Units[column]
}

// unit returns the factor that converts a column's plain numbers to seconds, cores or bytes.
func (o Options) unit(column string) float64 {
	if column == eligible {
		column = submit
	}
	return cmp.Or(units[column][o.unitName(column)], 1)
}

// normalizeHeading lowercases a heading and removes spaces, dashes and underscores, so that "GPU Type" matches gpuType.
func normalizeHeading(heading string) string {
	return strings.ToLower(wordJoiners.Replace(strings.TrimSpace(heading)))
}

var wordJoiners = strings.NewReplacer(" ", "", "_", "", "-", "")

// pickTenant returns a job's tenant in a format with fixed fields: the field that columns.tenant names, or else the
// usual one. It fails if that field is unknown, or if the options set any other column or unit.
func pickTenant(options Options, usual string, fields map[string]string) (string, error) {
	value, found := fields[cmp.Or(normalizeHeading(options.Columns[tenant]), usual)]
	others := len(options.Columns) + len(options.Units)
	if options.Columns[tenant] != "" {
		others--
	}
	if !found || others > 0 {
		return "", fmt.Errorf("this format has fixed fields and units, so the step can only set columns.tenant, "+
			"to one of %s", keysOf(fields))
	}
	return value, nil
}
