package live

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/driver"
	"github.com/quotamark/quotamark/simulator/internal/live/process/clusterautoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

func (c *Cluster) startAutoscaler(ctx context.Context) error {
	if c.Autoscaler == "" {
		return c.startLoop(ctx)
	}
	c.say("Autoscaler: %s (%s)", c.Autoscaler, c.autoscalerName())
	config := clusterautoscaler.Config{
		Path: c.Autoscaler, Flags: c.Settings.Flags, StockTimers: c.Scenario.HasStockTimers(),
		Kubeconfig: c.kubeconfig, Namespace: c.endpoint.Namespace, Client: c.client, Address: c.server.Address,
		OnRefusal: c.refused, OnBackoff: c.backedOff,
		OnFailing: func(why string) { c.record(recorder.AutoscalerFailing(why)) },
	}
	if c.CompiledIn {
		config.Provider = c.Scenario.Config
	}
	stop, err := clusterautoscaler.Start(ctx, c.sandbox, config)
	if stop != nil {
		c.onStop(stop)
	}
	return err
}

// Describe says in a report what has played the run.
func (c *Cluster) Describe(r *report.Report) {
	r.Engine, r.Autoscaler = report.Live, c.autoscalerName()
}

func (c *Cluster) autoscalerName() string {
	switch {
	case c.CompiledIn:
		return report.CompiledIn
	case c.Autoscaler != "":
		return report.ExternalGRPC
	}
	return report.Builtin
}

func (c *Cluster) startLoop(ctx context.Context) error {
	c.say("Autoscaler: the built-in loop, over gRPC at %s", c.server.Address)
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
		OnBackoff: c.backedOff,
		OnDrain:   c.drained,
	}
	ctx, cancel := context.WithCancel(ctx)
	go builtin.Run(ctx)
	c.undo = append(c.undo, connection.Close)
	c.onStop(cancel)
	return nil
}

func (c *Cluster) drained(pod *corev1.Pod) {
	c.record(recorder.Unplayed(c.target().Drained(pod, pod.Labels[workload.GangLabel] != "")))
}
