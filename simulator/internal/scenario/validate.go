package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	maxRepeat = 100_000
	negative  = "must not be negative"
)

// stepField returns a path for errors, such as steps[2].apply, or steps[2] if name is empty.
func stepField(i int, name string) string {
	return strings.TrimSuffix(fmt.Sprintf("steps[%d].%s", i, name), ".")
}

// validate checks the scenario's own fields and its steps. s.Config must have been loaded.
func (s *Scenario) validate() error {
	if len(s.Steps) == 0 {
		return s.Errorf("steps", "needs at least one step")
	}
	if isNegative(s.RunTime) {
		return s.Errorf("runTime", negative)
	}
	if w := s.Window; w != nil && w.From.Duration < 0 {
		return s.Errorf("window.from", negative)
	} else if w != nil && w.To != nil && w.To.Duration <= w.From.Duration {
		return s.Errorf("window.to", "must be after window.from, which is %s", w.From.Duration)
	}
	if s.Timers != "" && s.Timers != "short" && s.Timers != "stock" {
		return s.Errorf("timers", "want short or stock, got %q", s.Timers)
	}
	for i, flag := range s.AutoscalerFlags {
		if !strings.HasPrefix(flag, "-") {
			return s.Errorf(fmt.Sprintf("autoscalerFlags[%d]", i), "%q is not a flag; write each as --name=value", flag)
		}
	}
	var groups []string
	for _, group := range s.Config.NodeGroups {
		groups = append(groups, group.Name)
	}
	for i := range s.Steps {
		if field, cause := s.Steps[i].firstError(groups); cause != "" {
			return s.Errorf(stepField(i, field), "%s", cause)
		}
	}
	return nil
}

func isNegative(d *metav1.Duration) bool { return d != nil && d.Duration < 0 }

// firstError returns the first field of a step that is invalid, and why. cause is empty if the step is valid. groups
// holds the names of the configured node groups.
func (step *Step) firstError(groups []string) (field, cause string) {
	actions := 0
	for _, given := range []bool{
		step.Apply != nil, step.Delete != nil, step.Wait != nil, step.Scale != nil, step.Expect != nil,
		step.WaitFor != "", step.StockOut != nil, step.Preempt != nil, step.Replay != nil, step.Interrupt != nil,
	} {
		if given {
			actions++
		}
	}
	const (
		onlyFiles      = "goes only with apply or delete"
		onlyExpect     = "goes only with expect"
		allActions     = "apply, delete, replay, wait, waitFor, scale, stockOut, preempt, interrupt and expect"
		atLeastASecond = "needs a duration of at least 1s, such as 24h"
		positive       = "needs a duration above 0, such as 30s"
	)
	stockOut, preempt, scale, expect := step.StockOut, step.Preempt, step.Scale, step.Expect
	replay, interrupt := ptr.Deref(step.Replay, Replay{}), step.Interrupt
	files := step.Apply != nil || step.Delete != nil
	noGroup := "names no group of the configuration, which has " + strings.Join(groups[:min(len(groups), 10)], ", ")
	repeatOutOfRange := step.Repeat != nil && (*step.Repeat < 0 || *step.Repeat > maxRepeat)
	countsNothing := expect != nil && expect.Nodes == nil && !expect.countsPods()
	namespaceWithoutPods := expect != nil && expect.Namespace != "" && !expect.countsPods()
	for _, rule := range []struct {
		broken       bool
		field, cause string
	}{
		{actions != 1, "", "a step needs exactly one of " + allActions},
		{files && len(step.Apply)+len(step.Delete) == 0, "", "names no file"},
		{!files && step.In != nil, "in", onlyFiles},
		{!files && step.Vars != nil, "vars", onlyFiles},
		{!files && step.Repeat != nil, "repeat", onlyFiles},
		{step.In != nil && len(step.In) == 0, "in", "names no namespace"},
		{repeatOutOfRange, "repeat", fmt.Sprintf("must be between 0 and %d", maxRepeat)},
		{step.Repeat == nil && step.usesIndex(), "", "variable INDEX is not set; it needs repeat"},
		{step.Every != nil && step.Repeat == nil, "every", "goes only with repeat"},
		{step.Every != nil && step.Every.Duration <= 0, "every", positive},
		{step.Replay != nil && step.Replay.Trace == "", "replay.trace", "is required"},
		{replay.Checkpoint != nil && replay.Checkpoint.Duration <= 0, "replay.checkpoint", positive},
		{replay.Scale != nil && !(*replay.Scale > 0), "replay.scale", "must be above 0; 1.3 adds 30% of load"},
		{interrupt != nil && !slices.Contains(groups, interrupt.Group), "interrupt.group", noGroup},
		{interrupt != nil && interrupt.MeanLifetime.Duration < time.Second, "interrupt.meanLifetime", atLeastASecond},
		{isNegative(step.At), "at", negative},
		{step.WaitFor != "" && step.WaitFor != "jobs", "waitFor", fmt.Sprintf("want jobs, got %q", step.WaitFor)},
		{stockOut != nil && !slices.Contains(groups, stockOut.Group), "stockOut.group", noGroup},
		{stockOut != nil && stockOut.For.Duration <= 0, "stockOut.for", positive},
		{preempt != nil && !slices.Contains(groups, preempt.Group), "preempt.group", noGroup},
		{preempt != nil && preempt.Nodes < 1, "preempt.nodes", "must be at least 1"},
		{expect == nil && step.WaitFor == "" && step.Within != nil, "within", onlyExpect + " or waitFor"},
		{expect == nil && step.For != nil, "for", onlyExpect},
		{isNegative(step.Wait), "wait", negative},
		{isNegative(step.Within), "within", negative},
		{isNegative(step.For), "for", negative},
		{scale != nil && !slices.Contains(groups, scale.Group), "scale.group", noGroup},
		{scale != nil && (scale.To == nil || *scale.To < 0), "scale.to", "needs a size of 0 or more"},
		{countsNothing, "expect", "needs nodes, running, pending or succeeded"},
		{expect != nil && expect.Group != "" && !slices.Contains(groups, expect.Group), "expect.group", noGroup},
		{expect != nil && expect.Group != "" && expect.Nodes == nil, "expect.group", "goes only with nodes"},
		{namespaceWithoutPods, "expect.namespace", "goes only with running, pending or succeeded"},
	} {
		if rule.broken {
			return rule.field, rule.cause
		}
	}
	return "", ""
}

// usesIndex reports whether any of a step's paths, namespaces or variables refers to ${INDEX}.
func (step *Step) usesIndex() bool {
	texts := slices.Concat(step.Apply, step.Delete, step.In, slices.Collect(maps.Values(step.Vars)))
	if step.Expect != nil {
		texts = append(texts, step.Expect.Namespace)
	}
	return strings.Contains(strings.Join(texts, " "), indexVariable)
}

func (e *Expect) countsPods() bool { return e.Running != nil || e.Pending != nil || e.Succeeded != nil }
