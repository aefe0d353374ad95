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

var timeUnits = map[string]float64{"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 24 * 3600}

// dateUnit is the unit of times that are written as compact dates, such as 20260403093000.
const dateUnit = "date"

var instantUnits = func() map[string]float64 {
	all := maps.Clone(timeUnits)
	all[dateUnit] = 1
	return all
}()

// units holds what a plain number of each column can be in, as seconds, cores or bytes.
var units = map[string]map[string]float64{
	submit: instantUnits, start: instantUnits, end: instantUnits, duration: timeUnits,
	cpu: {"cores": 1, "m": 1e-3},
	memory: {
		"bytes": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
	},
}

// Check returns the first field that is wrong, and why. Both are empty if none is.
func (o Options) Check() (field, cause string) {
	for _, column := range slices.Sorted(maps.Keys(o.Columns)) {
		if !slices.Contains(standardColumns, column) {
			return "columns." + column, "is no column; write one of " + strings.Join(standardColumns, ", ")
		}
		if fold(o.Columns[column]) == "" {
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

// unitName is empty for the default. One that is given for any of a job's times holds for the others too.
func (o Options) unitName(column string) string {
	if column == submit || column == eligible || column == start || column == end {
		return cmp.Or(o.Units[column], o.Units[submit], o.Units[start], o.Units[end])
	}
	return o.Units[column]
}

func (o Options) unit(column string) float64 {
	if column == eligible {
		column = submit
	}
	return cmp.Or(units[column][o.unitName(column)], 1)
}

// fold is equal for headings that differ only in letter case and in how their words are joined.
func fold(heading string) string {
	return strings.ToLower(wordJoiners.Replace(strings.TrimSpace(heading)))
}

var wordJoiners = strings.NewReplacer(" ", "", "_", "", "-", "")

// pickTenant is for the formats whose fields are fixed, in which columns can only choose the tenant's.
func pickTenant(options Options, usual string, fields map[string]string) (string, error) {
	value, found := fields[cmp.Or(fold(options.Columns[tenant]), usual)]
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
