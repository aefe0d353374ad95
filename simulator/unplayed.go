package simulator

import (
	"slices"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

func (s *Simulation) target() support.Target {
	if s.options.Engine == report.Virtual {
		return support.Target{Engine: support.Virtual}
	}
	return support.Target{Engine: support.Live, RealAutoscaler: s.options.Autoscaler != ""}
}

// ignoredFlags checks the flags that the built-in loop is given and does not follow.
func (s *Simulation) ignoredFlags(flags []string) (findings []support.Finding) {
	for _, flag := range caoptions.Settings(flags) {
		findings = append(findings, s.target().Flag(s.scenario.Path+": autoscalerFlags", flag.Name, flag.Value)...)
	}
	return findings
}

// droppedFlags checks the flags of the configuration that a run leaves out. It takes only those that the guard
// follows, and a scenario may give any other again.
func (s *Simulation) droppedFlags() (findings []support.Finding) {
	reaching := caoptions.Names()
	for _, flag := range caoptions.Settings(s.scenario.AutoscalerFlags) {
		reaching = append(reaching, flag.Name)
	}
	for _, flag := range caoptions.Settings(s.scenario.Config.AutoscalerFlags) {
		if !slices.Contains(reaching, flag.Name) {
			source := s.scenario.File.Config + ": autoscalerFlags"
			findings = append(findings, s.target().DroppedFlag(source, flag.Name, flag.Value)...)
		}
	}
	return findings
}

// unplayedInTraces is what the traces' readers have found, and what the templates put into the jobs.
func (s *Simulation) unplayedInTraces() []support.Finding {
	findings := slices.Clone(s.scenario.Unplayed)
	for _, example := range s.scenario.Examples {
		findings = append(findings, s.target().Object(example)...)
	}
	return findings
}

// missingQueues warns of workloads that name a queue of a platform of which the scenario has none.
func (s *Simulation) missingQueues() []string {
	if s.options.Kubeconfig != "" {
		// An existing cluster may have the queues.
		return nil
	}
	var check manifest.QueueCheck
	for _, o := range s.scenario.AllObjects() {
		check.Observe(o)
	}
	return check.Warnings()
}
