// Package audit sets the auditor up for a run, on either engine.
package audit

import (
	"slices"

	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/loop"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// Config has the auditor hold the groups to an autoscaler's settings, and tell a recorder what it finds.
func Config(
	groups []*nodegroup.Spec, settings loop.Settings, to *recorder.Recorder, clock clock.PassiveClock,
) auditor.Config {
	options := settings.Options
	record := func(event recorder.Event) { to.Record(clock.Now(), event) }
	return auditor.Config{
		Groups:            groups,
		Clock:             clock,
		ScanInterval:      settings.ScanInterval,
		TemporaryTaints:   slices.Concat(options.StartupTaints, options.StartupTaintPrefixes, options.StatusTaints),
		AllowedSchedulers: options.AllowedSchedulers,
		OnGrant: func(group string, nodes []string, outOfStock bool) {
			record(recorder.Granted{Group: group, Nodes: nodes, OutOfStock: outOfStock})
		},
		OnRemoval: func(node string) { record(recorder.Removed{Node: node}) },
		OnDoubt:   func(text string) { record(recorder.Warning(text)) },
		OnViolation: func(v auditor.Violation) {
			record(recorder.Violated{Happened: v.Time, Violation: report.Violation{
				Rule: v.Rule, Group: v.Group, Node: v.Node, Quota: v.Quota, Resource: v.Resource, Message: v.Message,
			}})
		},
	}
}
