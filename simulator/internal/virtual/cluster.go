// Package virtual is the engine that simulates a scenario on a cluster in memory, in virtual time.
//
// The cluster is a state.State. Components follow its events and change it, each as one part of a real cluster does:
// quota is the API server's quota admission, kueuemanager is Kueue, controllers is the workload controllers, scheduler
// is kube-scheduler, gangs is a gang scheduler, scanner is cluster-autoscaler, and provider is Quotamark. This package
// wires them together, takes a scenario's steps, and moves the clock from one event of the timeline to the next.
//
// The guard, the autoscaler's loop, Kueue's admission and placement are the same code as in a live run.
package virtual

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/runner"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
	"github.com/quotamark/quotamark/simulator/internal/virtual/controllers"
	"github.com/quotamark/quotamark/simulator/internal/virtual/gangs"
	"github.com/quotamark/quotamark/simulator/internal/virtual/kueuemanager"
	"github.com/quotamark/quotamark/simulator/internal/virtual/provider"
	"github.com/quotamark/quotamark/simulator/internal/virtual/quota"
	"github.com/quotamark/quotamark/simulator/internal/virtual/reporting"
	"github.com/quotamark/quotamark/simulator/internal/virtual/scanner"
	"github.com/quotamark/quotamark/simulator/internal/virtual/scheduler"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// Config says what to simulate.
type Config struct {
	Scenario *scenario.Scenario
	Settings autoscaler.Settings
	// WallClock only paces the progress lines, and dates the report.
	WallClock clock.PassiveClock

	// exhaustive turns off every component's shortcuts. Tests hold those to its answers.
	exhaustive bool
	// maxPods is the most pods that may exist at once. With 0 it is scenario.MaxPods.
	maxPods int
}

// Cluster implements runner.Cluster. It is not safe for concurrent use.
type Cluster struct {
	config   Config
	timeline *timeline.Timeline
	state    *state.State
	// objects holds what the steps have applied that the policy is made from.
	objects objectStore
	// hasClaims is set if the scenario has a volume claim, or a template of one.
	hasClaims bool
	// hasRestrictiveClass is set if it has a StorageClass that does not provision a volume for every node.
	hasRestrictiveClass bool
	// hasCustomPolicy is set if it has an object of a custom kind that may relate namespaces to each other.
	hasCustomPolicy bool

	// Run sets these.
	recorder *recorder.Recorder
	auditor  *auditor.Auditor
	// feed leads to the two above. While it runs behind, nothing else may use them.
	feed      *reporting.Feed
	quotas    *quota.Tracker
	queues    *kueuemanager.Manager
	workloads *controllers.Manager
	scheduler *scheduler.Scheduler
	scanner   *scanner.Scanner
	provider  *provider.Provider
	reporter  *reporting.Reporter

	// isUnsettled is set if a step has changed the cluster, and the components have yet to act on that.
	isUnsettled      bool
	nextWarningCheck *timeline.Event
	progress         progress
}

// New returns a cluster that has not started. It refuses a scenario that needs a real control plane.
func New(config Config) (*Cluster, error) {
	if err := checkSupported(config.Scenario); err != nil {
		return nil, err
	}
	clock := timeline.New()
	return &Cluster{
		config:   config,
		timeline: clock,
		state: state.New(state.Config{
			Groups:            config.Scenario.Config.Specs(),
			Options:           config.Settings.Options,
			Clock:             clock,
			TolerateOwnTenant: ptr.Deref(config.Scenario.TolerateOwnTenant, true),
			Profiles:          config.Scenario.Scheduler.Profiles,
		}),
		objects:             newObjectStore(),
		hasClaims:           slices.ContainsFunc(config.Scenario.AllObjects(), createsClaims),
		hasRestrictiveClass: slices.ContainsFunc(config.Scenario.AllObjects(), isRestrictiveClass),
		hasCustomPolicy:     slices.ContainsFunc(config.Scenario.AllObjects(), isCustomPolicy),
	}, nil
}

// maxDetailLines keeps a month of grants off the terminal.
const maxDetailLines = 30

// Run starts the components, and then calls steps.
func (c *Cluster) Run(ctx context.Context, _ string, to *recorder.Recorder, steps func(context.Context) error) error {
	c.recorder = to
	c.feed = reporting.NewFeed(c.timeline, to.Record)
	c.progress.began = c.config.WallClock.Now()
	c.record(recorder.DetailLines(maxDetailLines))
	c.record(recorder.Progress("Simulating in virtual time, with the built-in loop"))
	c.startComponents()
	c.updatePolicy()
	c.scanner.Scan()
	return steps(ctx)
}

// startComponents creates the components. They see each of the state's events in this order.
func (c *Cluster) startComponents() {
	s, exhaustive := c.config.Scenario, c.config.exhaustive
	objects := s.AllObjects()

	var specs []*nodegroup.Spec
	for _, g := range c.state.Groups {
		specs = append(specs, g.Spec)
	}
	auditorConfig := runner.AuditorConfig(specs, c.config.Settings, c.recorder, c.feed)
	auditorConfig.Exact = true
	auditorConfig.KueueConfiguration = s.Kueue.JSON
	c.auditor = auditor.New(auditorConfig)
	c.feed.OnAdvance = c.auditor.Judge
	c.reporter = reporting.New(c.state, c.feed, c.auditor)

	c.quotas = quota.NewTracker(c.state, ptr.Deref(s.ClusterQuotaAdmission, true))
	c.queues = kueuemanager.NewManager(kueuemanager.Config{
		State:    c.state,
		Timeline: c.timeline,
		Enabled:  slices.ContainsFunc(objects, isKueueObject),
		Seed:     c.config.Settings.Seed,
	})
	c.provider = provider.New(provider.Config{
		State:           c.state,
		Timeline:        c.timeline,
		Record:          c.record,
		Unguarded:       s.Config.Unguarded,
		Enforcement:     s.Config.Enforcement(),
		AutoscalerFlags: s.Config.AutoscalerFlags,
		Exhaustive:      exhaustive,
	})
	c.scanner = scanner.New(scanner.Config{
		State:       c.state,
		Timeline:    c.timeline,
		Provider:    c.provider,
		Settings:    c.config.Settings,
		Record:      c.record,
		CorrectWait: c.correctWait,
		Exhaustive:  exhaustive,
	})
	c.scheduler = scheduler.New(scheduler.Config{
		State:      c.state,
		OnRetry:    c.scanner.MarkFeasibleGroups,
		Seed:       c.config.Settings.Seed,
		Exhaustive: exhaustive,
	})
	c.workloads = controllers.NewManager(controllers.Config{
		State:    c.state,
		Timeline: c.timeline,
		Quotas:   c.quotas,
		Queues:   c.queues,
		Gangs: gangs.New(gangs.Config{
			State: c.state, Scheduler: c.scheduler, Provider: c.provider, Options: c.config.Settings.Options,
		}),
		Record:              c.record,
		RunTime:             s.RunTime,
		BackOff:             s.HasStockTimers(),
		CustomPodsKeepNodes: c.config.Settings.KeepsCustomControllerPods,
		LabelJobPods:        slices.ContainsFunc(objects, mentionsJobLabels),
		MaxPods:             cmp.Or(c.config.maxPods, scenario.MaxPods),
		Exhaustive:          exhaustive,
	})
}

func isKueueObject(o *manifest.Object) bool { return o.Group == kueue.ClusterQueueKind.Group }

func mentionsJobLabels(o *manifest.Object) bool { return workload.MentionsJobLabels(o.JSON) }

// createsClaims reports whether an object is a volume claim, or has a template of one.
func createsClaims(o *manifest.Object) bool {
	return o.Kind == "PersistentVolumeClaim" || bytes.Contains(o.JSON, []byte(`"volumeClaimTemplate`))
}

// isRestrictiveClass reports whether an object is a StorageClass that provisions volumes only in some zones, or none.
func isRestrictiveClass(o *manifest.Object) bool {
	return o.Kind == "StorageClass" &&
		(o.Document().Field("allowedTopologies") != nil ||
			o.Text("provisioner") == volumehelper.NotSupportedProvisioner)
}

// Describe notes in a report which engine has made it.
func (c *Cluster) Describe(r *report.Report) {
	r.Engine = report.Virtual
	r.Autoscaler = report.Builtin
	r.Started = c.progress.began
}

// Hold returns at once, since a virtual cluster cannot be kept up for a user.
func (c *Cluster) Hold(context.Context) error { return nil }

// Stop does nothing, since there is nothing to clean up.
func (c *Cluster) Stop() error { return nil }

func (c *Cluster) record(event recorder.Event) { c.feed.Record(event) }

// correctWait corrects the guard's reason for a wait by what the recorder knows of the autoscaler.
func (c *Cluster) correctWait(wait quotaguard.Wait) quotaguard.Wait {
	c.feed.CatchUp()
	return c.recorder.CorrectWaitReason(wait)
}
