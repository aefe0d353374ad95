package simulator

import (
	"maps"
	"slices"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/runner"
	"github.com/quotamark/quotamark/simulator/internal/trace"
)

// target describes this run's engine and autoscaler, which decide what is supported.
func (s *Simulation) target() support.Target {
	if s.options.Engine == report.Virtual {
		return support.Target{Engine: support.Virtual}
	}
	return support.Target{Engine: support.Live, RealAutoscaler: s.options.Autoscaler != ""}
}

// ignoredFlags returns findings for the given flags, which the built-in loop does not implement.
func (s *Simulation) ignoredFlags(flags []string) (findings []support.Finding) {
	fromCommandLine := caoptions.Settings(s.options.AutoscalerFlags)
	for _, flag := range caoptions.Settings(flags) {
		source := s.scenario.Path + ": autoscalerFlags"
		if slices.Contains(fromCommandLine, flag) {
			source = "--autoscaler-flag"
		}
		findings = append(findings, s.target().CheckFlag(source, flag.Name, flag.Value)...)
	}
	return findings
}

// droppedFlags returns findings for the flags of the configuration that never reach the autoscaler. A flag reaches it
// only if the guard or the built-in loop reads that flag, or if the scenario sets it again.
func (s *Simulation) droppedFlags() (findings []support.Finding) {
	reaching := caoptions.Names()
	for _, flag := range caoptions.Settings(s.scenario.AutoscalerFlags) {
		reaching = append(reaching, flag.Name)
	}
	for _, flag := range caoptions.Settings(s.scenario.Config.AutoscalerFlags) {
		if !slices.Contains(reaching, flag.Name) && !autoscaler.Implements(flag) {
			source := s.scenario.File.Config + ": autoscalerFlags"
			findings = append(findings, s.target().CheckDroppedFlag(source, flag.Name, flag.Value)...)
		}
	}
	return findings
}

// traceFindings returns what is not simulated of the traces, and of the pod templates that their jobs use.
func (s *Simulation) traceFindings() []support.Finding {
	findings := slices.Clone(s.scenario.Unplayed)
	for _, r := range s.scenario.Replays {
		hasGang := r != nil && r.Gang && slices.ContainsFunc(r.Jobs, func(job trace.Job) bool { return job.Pods > 1 })
		if hasGang && s.options.Kueue != "" && r.Labels()[queues.QueueLabel] != "" {
			findings = append(findings, s.target().Occurred(support.GangUnderRealKueue, s.scenario.Path)...)
		}
	}
	for _, sample := range s.scenario.SampleWorkloads {
		findings = append(findings, s.target().WithProfiles(s.scenario.Scheduler.Names).CheckObject(sample)...)
	}
	return findings
}

// checkQueues warns of workloads that name a queue, if the scenario has no queue of that platform. It also notes those
// that Kueue's Configuration does not cover.
func (s *Simulation) checkQueues() {
	var check manifest.QueueCheck
	for _, o := range s.scenario.AllObjects() {
		check.Observe(o)
	}
	if subject := check.NotIntegrated(s.scenario.Config.Kueue); subject != "" {
		s.unplayed = append(s.unplayed, s.target().Occurred(support.DefaultIntegrations, subject)...)
	}
	// An existing cluster may have the queues.
	if s.options.Kubeconfig == "" {
		s.warnings = append(s.warnings, check.Warnings()...)
	}
}

// changedPriorities returns a finding for each later version of the priority expander's ConfigMap.
func (s *Simulation) changedPriorities() (findings []support.Finding) {
	all := runner.PrioritiesObjects(s.scenario)
	for _, o := range all {
		if !maps.Equal(o.Strings("data"), all[0].Strings("data")) {
			findings = append(findings, s.target().Occurred(support.ChangedPriorities, o.Location())...)
		}
	}
	return findings
}
