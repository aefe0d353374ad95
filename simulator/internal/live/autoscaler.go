package live

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/simulator/internal/live/driver"
	"github.com/quotamark/quotamark/simulator/internal/live/process/clusterautoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/runner"
)

// startAutoscaler starts the user's cluster-autoscaler or, if there is none, the built-in loop.
func (c *Cluster) startAutoscaler(ctx context.Context) error {
	if c.Autoscaler == "" {
		return c.startLoop(ctx)
	}
	c.progressf("Autoscaler: %s (%s)", c.Autoscaler, c.autoscalerName())
	config := clusterautoscaler.Config{
		Path: c.Autoscaler, Flags: c.Settings.Flags, StockTimers: c.Scenario.HasStockTimers(),
		Kubeconfig: c.kubeconfig, Namespace: c.endpoint.Namespace, Client: c.client, Address: c.server.Address,
		OnRefusal: c.recordRefusal, OnBackoff: c.recordBackoff, OnWithheld: c.recordWithheld,
		OnFailing: func(why string) { c.record(recorder.AutoscalerFailing(why)) },
	}
	if all := runner.PrioritiesObjects(c.Scenario); len(all) > 0 {
		o := all[0]
		config.Priorities = o.Strings("data")
	}
	if c.CompiledIn {
		config.Provider = c.Scenario.Config
	}
	var err error
	c.realAutoscaler, err = clusterautoscaler.Start(ctx, c.sandbox, config)
	if c.realAutoscaler != nil {
		c.onStop(c.realAutoscaler.Stop)
		c.progressf("Its metrics: %s", c.realAutoscaler.MetricsURL)
	}
	return err
}

// Describe writes the names of the engine and the autoscaler into a report, with the figures of a real autoscaler.
func (c *Cluster) Describe(r *report.Report) {
	r.Engine = report.Live
	r.Autoscaler = c.autoscalerName()
	if c.realAutoscaler != nil {
		// After an interrupt the scrape must not hold up the exit.
		ctx, cancel := context.WithTimeout(c.lifetime, time.Second)
		defer cancel()
		stats := c.realAutoscaler.Stats(ctx)
		stats.P95ScaleUpSeconds = r.AutoscalerStats.P95ScaleUpSeconds
		r.AutoscalerStats = &stats
	}
}

// autoscalerName returns the report's name for the kind of autoscaler in use.
func (c *Cluster) autoscalerName() string {
	switch {
	case c.CompiledIn:
		return report.CompiledIn
	case c.Autoscaler != "":
		return report.ExternalGRPC
	}
	return report.Builtin
}

// startLoop runs the built-in autoscaler loop in the background, as a gRPC client of the provider.
func (c *Cluster) startLoop(ctx context.Context) error {
	c.progressf("Autoscaler: the built-in loop, over gRPC at %s", c.server.Address)
	connection, err := grpc.NewClient("passthrough:///"+c.server.Address,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	builtin := &driver.Driver{
		Settings:  c.Settings,
		Provider:  pb.NewCloudProviderClient(connection),
		Client:    c.manager.GetClient(),
		Clock:     c.clock,
		OnBackoff: c.recordBackoff,
	}
	ctx, cancel := context.WithCancel(ctx)
	go builtin.Run(ctx)
	c.cleanups = append(c.cleanups, connection.Close)
	c.onStop(cancel)
	return nil
}
