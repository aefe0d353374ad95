// Package support holds the table of what plan, the live engine and the virtual engine simulate, and checks objects,
// flags and trace columns against it.
//
// Whatever could change a result but is not simulated is "unplayed", after the field of that name in plans and reports.
// Each occurrence is a Finding, so that an incomplete result never looks complete.
package support

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/platforms"
)

// Level says how well an engine supports something.
type Level int

// The levels. Only Unplayed is counted.
const (
	// Unplayed is not simulated, and could change the result. It is the zero value, and so the default.
	Unplayed Level = iota
	// Simulated is taken into account.
	Simulated
	// Harmless is not simulated, and cannot change the result.
	Harmless
	// Refused stops a run before it starts.
	Refused
	// Undetected is a known difference from upstream whose occurrence nothing detects.
	Undetected
)

// Levels holds a row's level in each engine.
type Levels struct{ Plan, Live, Virtual Level }

// Engine is one of the three ways to compute a result: quotamark plan, or the simulator's live or virtual engine.
type Engine int

// The engines.
const (
	Plan Engine = iota
	Live
	Virtual
)

// Target is the engine and autoscaler that input is checked for. Its methods are the checks.
type Target struct {
	Engine Engine
	// RealAutoscaler is set if a live run has a real cluster-autoscaler in place of the built-in loop.
	RealAutoscaler bool

	// profiles holds the scheduler names of a scenario's schedulerConfig.
	profiles []string
}

// Section groups the table's rows about one platform.
type Section struct {
	Title string
	Rows  []Row
}

// Row gives the support levels of one subject: whole kinds, fields of those kinds, labels and annotations, flags, trace
// columns, or a case. Each string that holds a list separates its entries by white space.
type Row struct {
	// Kinds holds the kinds that the row, or its Fields or Case, is about.
	Kinds []platforms.Kind
	// OnlyOwned narrows the Kinds to the objects that have a controller.
	OnlyOwned bool
	// Fields holds paths, which leave out the indexes of lists, and have * for any key of a map. A path includes all
	// below it, except what has a row of its own. The fields of a Pod are also those of every pod template.
	Fields string
	// Labels and Annotations hold keys. One that ends in * is a prefix.
	Labels, Annotations string
	// Flags are cluster-autoscaler's, without dashes. One that ends in * is a prefix.
	Flags string
	// Columns holds words in the heading of a trace's column.
	Columns string
	// IsFreeForm is set for Fields that may hold any text, and so a secret.
	IsFreeForm bool
	// Unless holds the values that are exempt from the row, such as a default that has no effect.
	Unless string

	// Case names a situation that no single field describes. If the row has Kinds, When detects it. Otherwise the
	// code that encounters it calls Target.Occurred.
	Case Case
	// When reports whether the Case applies to an object. In a row about Fields, it is an optional further condition.
	When func(*object) bool

	Levels
	// ByAutoscaler is set for what a real cluster-autoscaler does itself, so that a run with one simulates it.
	ByAutoscaler bool
	// Note says what is lost where the row is unplayed, or else why it is harmless. In a warning, it completes the
	// sentence "... is not simulated, so".
	Note string
}

// Case names a situation that is not simulated everywhere. The name is its key in a report's field unplayed.
type Case string

// levelOf returns a row's level for the target's engine and autoscaler.
func (t Target) levelOf(row *Row) Level {
	if row.ByAutoscaler && t.RealAutoscaler {
		return Simulated
	}
	return [...]Level{Plan: row.Plan, Live: row.Live, Virtual: row.Virtual}[t.Engine]
}

// isAboutKinds reports whether the row is about its Kinds as a whole, and not about their fields or a case.
func (r *Row) isAboutKinds() bool { return len(r.Kinds) > 0 && r.Fields == "" && r.Case == "" }

// hasKind reports whether kind is among the row's Kinds. An entry that lists no version matches every version.
func (r *Row) hasKind(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(r.Kinds, func(k platforms.Kind) bool {
		return k.Is(kind) || (len(k.Versions) == 0 && k.Group == kind.Group && k.Name == kind.Kind)
	})
}

// exempts reports whether value is in the row's Unless.
func (r *Row) exempts(value string) bool { return slices.Contains(strings.Fields(r.Unless), value) }

// listMatches reports whether a list separated by white space contains name, or a prefix of name followed by *.
func listMatches(list, name string) bool {
	for entry := range strings.FieldsSeq(list) {
		prefix, isPrefix := strings.CutSuffix(entry, "*")
		if entry == name || (isPrefix && strings.HasPrefix(name, prefix)) {
			return true
		}
	}
	return false
}

// rows yields the table's rows, in order.
func rows(yield func(*Row) bool) {
	for _, section := range table {
		for i := range section.Rows {
			if !yield(&section.Rows[i]) {
				return
			}
		}
	}
}
