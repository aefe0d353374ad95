package simulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
	"github.com/quotamark/quotamark/simulator/internal/scenario/schedulerconfig"
)

// variable is a ${NAME} that a flag gives several values.
type variable struct {
	// flag names that flag in errors, such as --vary.
	flag, name string
	values     []string
}

func (v variable) errorf(format string, args ...any) error {
	return fmt.Errorf("%s %s: %s", v.flag, v.name, fmt.Sprintf(format, args...))
}

// parseList parses NAME=A,B,C.
func parseList(flag, given string) (variable, error) {
	name, list, _ := strings.Cut(given, "=")
	v := variable{flag, name, strings.Split(list, ",")}
	for i := range v.values {
		v.values[i] = strings.TrimSpace(v.values[i])
	}
	switch {
	case name == "" || slices.Contains(v.values, ""):
		return v, fmt.Errorf("%s %.60s: want NAME=A,B,C, with no value left empty", flag, given)
	case sets.New(v.values...).Len() < len(v.values):
		return v, v.errorf("a value is given twice")
	}
	return v, nil
}

// parseAll parses each use of a flag.
func parseAll(flag string, given []string, parse func(flag, given string) (variable, error)) ([]variable, error) {
	variables := make([]variable, len(given))
	for i := range given {
		var err error
		if variables[i], err = parse(flag, given[i]); err != nil {
			return nil, err
		}
	}
	return variables, nil
}

func namesOf(variables []variable) (names []string) {
	for _, v := range variables {
		names = append(names, v.name)
	}
	return names
}

// checkRunCount rejects variables that have more than maxRuns combinations of values.
func checkRunCount(variables []variable) error {
	count := 1
	for _, v := range variables {
		if count *= len(v.values); count > maxRuns {
			return fmt.Errorf("%s %s takes the sweep to %d runs, and the limit is %d; give fewer values",
				v.flag, v.name, count, maxRuns)
		}
	}
	return nil
}

// combine returns the Cartesian product of some variables' values, in which the last variable changes fastest.
func combine(variables []variable) []map[string]string {
	combinations := []map[string]string{{}}
	for _, v := range variables {
		var combined []map[string]string
		for _, combination := range combinations {
			for _, value := range v.values {
				combined = append(combined, labels.Merge(combination, labels.Set{v.name: value}))
			}
		}
		combinations = combined
	}
	return combinations
}

// checkDistinct rejects a variable that two flags set.
func checkDistinct(fixed map[string]string, variables []variable) error {
	names := sets.KeySet(fixed)
	for _, v := range variables {
		if names.Has(v.name) {
			return v.errorf("the variable is given twice; give all its values in one flag")
		}
		names.Insert(v.name)
	}
	return nil
}

// checkMatter rejects a variable that would give the same run again and again: one that no file uses, which is probably
// misspelt, or one that reaches only what is not simulated. It compares each one's first and last value.
func (e *experiment) checkMatter(variables []variable) error {
	last := map[string]string{}
	for _, v := range variables {
		last[v.name] = v.values[len(v.values)-1]
	}
	base, err := e.load(last, 0)
	if err != nil {
		return err
	}
	for _, v := range variables {
		if s := base.scenario; !e.loader.Uses(s.Path, labels.Merge(e.options.Vars, last), v.name) {
			return v.errorf("%s and its files do not use ${%s} in anything that is read; the scenario's vars are %s",
				s.Path, v.name, cmp.Or(strings.Join(slices.Sorted(maps.Keys(s.Vars)), ", "), "none"))
		}
		other, err := e.load(labels.Merge(last, labels.Set{v.name: v.values[0]}), 0)
		if err != nil {
			return err
		}
		switch d := base.differenceFrom(other); {
		case d.Simulated || len(v.values) == 1:
		case !d.Unplayed:
			return v.errorf("%s and %s give the same run; check where ${%s} is used", v.values[0], last[v.name], v.name)
		default:
			return v.errorf("${%s} reaches only what is not simulated, so every value would give the same run; "+
				"the warnings of a plain run say what that is", v.name)
		}
	}
	return nil
}

// differenceFrom says in what two simulations of one scenario differ.
func (s *Simulation) differenceFrom(other *Simulation) (d support.Difference) {
	ours, theirs := s.scenario.AllObjects(), other.scenario.AllObjects()
	if len(ours) != len(theirs) || !reflect.DeepEqual(s.otherInput(), other.otherInput()) {
		return support.Difference{Simulated: true}
	}
	for i := range ours {
		d.Add(s.target().Compare(ours[i], theirs[i]))
	}
	// The settings are the same, so a flag that differs is one that the built-in loop ignores.
	changed := sets.New(s.settings.Flags...).SymmetricDifference(sets.New(other.settings.Flags...))
	d.Add(support.Difference{Unplayed: len(s.ignoredFlags(sets.List(changed))) > 0})
	return d
}

// simulatedInput is all that decides a run, apart from the objects and the text of the flags.
type simulatedInput struct {
	File          scenario.File
	Config, Kueue []byte
	Scheduler     schedulerconfig.Config
	Settings      autoscaler.Settings
}

func (s *Simulation) otherInput() simulatedInput {
	in := simulatedInput{
		File: s.scenario.File, Kueue: s.scenario.Kueue.JSON, Scheduler: s.scenario.Scheduler, Settings: s.settings,
	}
	in.Settings.Flags, in.File.AutoscalerFlags, in.File.Vars, in.File.Description = nil, nil, nil, ""
	in.File.Steps = slices.Clone(in.File.Steps)
	for i := range in.File.Steps {
		in.File.Steps[i].Vars, in.File.Steps[i].Name = nil, ""
	}
	config := *s.scenario.Config
	config.AutoscalerFlags = nil
	in.Config, _ = json.Marshal(&config) // it was decoded from JSON
	return in
}
