package simulator

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/loop"
)

func (r *run) startAutoscaler(ctx context.Context) error {
	if r.options.Autoscaler == "" {
		return r.startLoop(ctx)
	}
	r.recorder.Say("Autoscaler: %s (%s)", r.options.Autoscaler, r.autoscalerName())
	config := autoscaler.Config{
		Path: r.options.Autoscaler, Flags: append(loop.DefaultFlags(), r.scenario.Config.AutoscalerFlags...),
		Kubeconfig: r.kubeconfig, Namespace: r.endpoint.Namespace, Client: r.client, Address: r.server.Address,
		OnRefusal: r.recorder.Refused, OnBackoff: r.recorder.BackedOff, OnFailing: r.recorder.AutoscalerFailing,
	}
	if r.options.CompiledIn {
		config.Provider = r.scenario.Config
	}
	stop, err := autoscaler.Start(ctx, r.sandbox, config)
	if stop != nil {
		r.onStop(stop)
	}
	return err
}

func (r *run) startLoop(ctx context.Context) error {
	r.recorder.Say("Autoscaler: the built-in loop, over gRPC at %s", r.server.Address)
	if len(r.ignored) > 0 {
		r.recorder.Warn("the built-in loop ignores " + strings.Join(r.ignored, " ") + "; use --autoscaler for a real one")
	}
	connection, err := grpc.NewClient("passthrough:///"+r.server.Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	builtin := loop.New(r.settings, pb.NewCloudProviderClient(connection), r.client, r.informers)
	builtin.OnBackoff = r.recorder.BackedOff
	r.informers.Start(ctx.Done())
	r.informers.WaitForCacheSync(ctx.Done())
	ctx, cancel := context.WithCancel(ctx)
	go builtin.Run(ctx)
	r.undo = append(r.undo, connection.Close)
	r.onStop(cancel)
	return nil
}
