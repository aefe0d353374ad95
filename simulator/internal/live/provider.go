package live

import (
	"context"
	"fmt"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/server"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/runner"
)

// startProvider starts the provider and its gRPC server on a free loopback port. If the autoscaler has its own provider
// compiled in, this one is passive.
func (c *Cluster) startProvider(ctx context.Context) (err error) {
	// Only refusals are observed here. watchGrants reads grants from the ledger, which also has those of a compiled-in
	// provider.
	refusals := cloudprovider.Observer{
		Decided: func(group string, _ int, err error) {
			if err != nil {
				c.recordRefusal(group, err.Error())
			}
		},
		Withheld: func(refusal *quotaguard.RefusalError) {
			c.recordWithheld(refusal.Group, refusal.Withheld(), refusal.Error())
		},
	}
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

// startAuditor starts the auditor, which independently checks the provider's decisions against the quotas.
func (c *Cluster) startAuditor(ctx context.Context) (err error) {
	config := runner.AuditorConfig(c.Scenario.Config.Specs(), c.Settings, c.recorder, c.clock)
	config.KueueConfiguration = c.Scenario.Kueue.JSON
	config.Cluster = c.endpoint.Config
	config.Namespace = c.endpoint.Namespace
	if c.usesBackend(builder.Kubemark) {
		config.Host = c.host.Config
		config.HostNamespace = c.host.Namespace
	}
	c.auditor, err = auditor.Start(ctx, config)
	return err
}
