package live

import (
	"context"
	"fmt"
	"slices"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/server"
	"github.com/quotamark/quotamark/simulator/internal/applier"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/platform"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
	"github.com/quotamark/quotamark/simulator/internal/platform/crds"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

func (c *Cluster) startPlatform(ctx context.Context) error {
	played, err := crds.Install(ctx, c.endpoint.Config, c.guest.Labels(), c.kindsToPlay()...)
	if err != nil {
		return err
	}
	c.platform, err = platform.Setup(ctx, platform.Config{
		Env: control.Env{
			Manager: c.manager, Client: c.manager.GetClient(), Clock: c.clock,
			Warn: c.warn, Mine: c.mine, Marks: c.guest.Labels(),
		},
		Cluster:     c.endpoint.Config,
		Scenario:    c.Scenario,
		Played:      played,
		Embedded:    c.guest == nil,
		HollowNodes: c.uses(builder.Kubemark),
		Everything:  c.Keep,
	})
	if err != nil {
		return err
	}
	if c.guest != nil {
		c.guest.Prepare = c.platform.Preparer.Tolerate
	}
	c.applier = applier.New(applier.Config{
		Client:  c.client,
		Dynamic: c.dynamic,
		Guest:   c.guest,
		Settle:  c.settle,
		Skipped: func(what string) { c.record(recorder.Skipped(what)) },
		Created: func(what string) { c.record(recorder.Created(what)) },
	})
	go func() {
		if err := c.manager.Start(ctx); err != nil && ctx.Err() == nil {
			c.sandbox.Fail(fmt.Errorf("the platforms' controllers have stopped: %w", err))
		}
	}()
	// With no election, this is when the caches have synced and the controllers start.
	select {
	case <-c.manager.Elected():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Cluster) startAuditor(ctx context.Context) (err error) {
	options := c.Settings.Options
	config := auditor.Config{
		Cluster:         c.endpoint.Config,
		Namespace:       c.endpoint.Namespace,
		Groups:          c.Scenario.Config.Specs(),
		ScanInterval:    c.Settings.ScanInterval,
		TemporaryTaints: slices.Concat(options.StartupTaints, options.StartupTaintPrefixes, options.StatusTaints),
		OnGrant:         c.onGrant,
		OnDoubt:         c.warn,
		OnViolation: func(v auditor.Violation) {
			c.record(recorder.Violated{Happened: v.Time, Violation: report.Violation{
				Rule: v.Rule, Group: v.Group, Node: v.Node, Quota: v.Quota, Resource: v.Resource, Message: v.Message,
			}})
		},
	}
	if c.uses(builder.Kubemark) {
		config.Host, config.HostNamespace = c.host.Config, c.host.Namespace
	}
	c.auditor, err = auditor.Start(ctx, config)
	return err
}

func (c *Cluster) startProvider(ctx context.Context) (err error) {
	// Grants come from the auditor, which sees those of any provider.
	refusals := cloudprovider.Observer{Decided: func(group string, _ int, err error) {
		if err != nil {
			c.refused(group, err.Error())
		}
	}}
	c.server, err = server.Start(ctx, c.Scenario.Config, server.Options{
		Address:  "127.0.0.1:0",
		Provider: builder.Options{Passive: c.CompiledIn, Observers: []cloudprovider.Observer{refusals}},
	})
	if err != nil {
		return fmt.Errorf("cannot start the provider: %w", err)
	}
	c.onStop(c.server.Stop)
	return nil
}

func (c *Cluster) refused(group, why string) { c.record(recorder.Refused{Group: group, Why: why}) }

func (c *Cluster) backedOff(group, why string) { c.record(recorder.BackedOff{Group: group, Why: why}) }
