// Package support holds the one table of what plan and the two engines simulate, and of what is harmless.
// Anything else that could change an answer is counted as unplayed, by name.
package support

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/platforms"
)

// Level says how far something is supported.
type Level int

// The levels. Only Unplayed is counted.
const (
	// Unplayed could change the answer, and is not simulated.
	Unplayed Level = iota
	Simulated
	// Harmless is not simulated, and cannot change the answer.
	Harmless
	// Refused stops a run before it starts.
	Refused
	// Undetected is a known difference from upstream whose occurrence nothing detects.
	Undetected
)

// Levels holds a row's level in each engine.
type Levels struct{ Plan, Live, Virtual Level }

// Engine is what gives an answer.
type Engine int

// The engines.
const (
	Plan Engine = iota
	Live
	Virtual
)

// Target is the way in which some input is going to be used.
type Target struct {
	Engine Engine
	// RealAutoscaler is set if a live run has a real cluster-autoscaler in place of the built-in loop.
	RealAutoscaler bool
}

// Section is the rows of one platform.
type Section struct {
	Title string
	Rows  []Row
}

// Row gives a level to some kinds, or else to one of: their fields, labels and annotations, flags, a trace's
// columns, or a case. Lists are separated by white space.
type Row struct {
	Kinds []platforms.Kind
	// OnlyOwned narrows the Kinds to the objects that have a controller.
	OnlyOwned bool
	// Fields holds paths, which leave out the indexes of lists, and have * for any key of a map. A path includes all
	// below it, except what has a row of its own. The fields of a Pod are also those of every pod template.
	Fields string
	// A key that ends in * is a prefix.
	Labels, Annotations string
	// Flags are cluster-autoscaler's, without dashes. One that ends in * is a prefix.
	Flags string
	// Columns holds words in the heading of a trace's column.
	Columns string
	// IsFreeForm is set for Fields that may hold any text, and so a secret.
	IsFreeForm bool
	// Unless holds the values that the row is not about, such as a default that does nothing.
	Unless string

	// Case describes a situation that is no single field. With Kinds, When finds it in an object of those.
	// Without, the code that meets it calls Target.Occurred. When can also narrow a row about Fields.
	Case Case
	When func(*object) bool

	Levels
	// ByAutoscaler is set for what a real cluster-autoscaler does itself, so that a run with one simulates it.
	ByAutoscaler bool
	// Note says what is lost where the row is unplayed, or else why it is harmless. It continues "... so".
	Note string
}

// Case names a situation. The name is its key in a report's unplayed.
type Case string

func (t Target) levelOf(row *Row) Level {
	if row.ByAutoscaler && t.RealAutoscaler {
		return Simulated
	}
	return [...]Level{Plan: row.Plan, Live: row.Live, Virtual: row.Virtual}[t.Engine]
}

func (r *Row) isAboutKinds() bool { return len(r.Kinds) > 0 && r.Fields == "" && r.Case == "" }

// hasKind takes a kind that lists no version as being of any.
func (r *Row) hasKind(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(r.Kinds, func(k platforms.Kind) bool {
		return k.Is(kind) || (len(k.Versions) == 0 && k.Group == kind.Group && k.Name == kind.Kind)
	})
}

func (r *Row) excepts(value string) bool { return slices.Contains(strings.Fields(r.Unless), value) }

// lists reports whether a list of a Row has a name, or a prefix of it.
func lists(list, name string) bool {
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
