package runner

import (
	"slices"

	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// AuditorConfig returns the auditor's configuration for a run on either engine. It sends the auditor's warnings and
// violations to the recorder.
func AuditorConfig(
	groups []*nodegroup.Spec, settings autoscaler.Settings, to *recorder.Recorder, clock clock.PassiveClock,
) auditor.Config {
	options := settings.Options
	record := func(event recorder.Event) { to.Record(clock.Now(), event) }
	return auditor.Config{
		Groups:            groups,
		Clock:             clock,
		ScanInterval:      settings.ScanInterval,
		TemporaryTaints:   slices.Concat(options.StartupTaints, options.StartupTaintPrefixes, options.StatusTaints),
		AllowedSchedulers: options.AllowedSchedulers,
		OnSkippedCheck:    func(text string) { record(recorder.Warning(text)) },
		OnViolation: func(v auditor.Violation) {
			record(recorder.Violated{Happened: v.Time, Violation: report.Violation{
				Rule: v.Rule, Group: v.Group, Node: v.Node, Quota: v.Quota, Resource: v.Resource, Message: v.Message,
			}})
		},
	}
}
