package proxy

import (
	"context"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
)

// passThrough implements the methods of the service that the guard has no part in.
type passThrough struct {
	pb.UnimplementedCloudProviderServer
	upstream *upstream
}

func (p passThrough) PricingNodePrice(
	ctx context.Context, r *pb.PricingNodePriceRequest,
) (*pb.PricingNodePriceResponse, error) {
	return p.upstream.PricingNodePrice(ctx, r)
}

func (p passThrough) PricingPodPrice(
	ctx context.Context, r *pb.PricingPodPriceRequest,
) (*pb.PricingPodPriceResponse, error) {
	return p.upstream.PricingPodPrice(ctx, r)
}

func (p passThrough) GPULabel(ctx context.Context, r *pb.GPULabelRequest) (*pb.GPULabelResponse, error) {
	return p.upstream.GPULabel(ctx, r)
}

func (p passThrough) GetAvailableGPUTypes(
	ctx context.Context, r *pb.GetAvailableGPUTypesRequest,
) (*pb.GetAvailableGPUTypesResponse, error) {
	return p.upstream.GetAvailableGPUTypes(ctx, r)
}

func (p passThrough) Cleanup(ctx context.Context, r *pb.CleanupRequest) (*pb.CleanupResponse, error) {
	return p.upstream.Cleanup(ctx, r)
}

func (p passThrough) NodeGroupTargetSize(
	ctx context.Context, r *pb.NodeGroupTargetSizeRequest,
) (*pb.NodeGroupTargetSizeResponse, error) {
	return p.upstream.NodeGroupTargetSize(ctx, r)
}

func (p passThrough) NodeGroupDeleteNodes(
	ctx context.Context, r *pb.NodeGroupDeleteNodesRequest,
) (*pb.NodeGroupDeleteNodesResponse, error) {
	return p.upstream.NodeGroupDeleteNodes(ctx, r)
}

func (p passThrough) NodeGroupDecreaseTargetSize(
	ctx context.Context, r *pb.NodeGroupDecreaseTargetSizeRequest,
) (*pb.NodeGroupDecreaseTargetSizeResponse, error) {
	return p.upstream.NodeGroupDecreaseTargetSize(ctx, r)
}

func (p passThrough) NodeGroupNodes(
	ctx context.Context, r *pb.NodeGroupNodesRequest,
) (*pb.NodeGroupNodesResponse, error) {
	return p.upstream.NodeGroupNodes(ctx, r)
}

func (p passThrough) NodeGroupTemplateNodeInfo(
	ctx context.Context, r *pb.NodeGroupTemplateNodeInfoRequest,
) (*pb.NodeGroupTemplateNodeInfoResponse, error) {
	return p.upstream.NodeGroupTemplateNodeInfo(ctx, r)
}

func (p passThrough) NodeGroupGetOptions(
	ctx context.Context, r *pb.NodeGroupAutoscalingOptionsRequest,
) (*pb.NodeGroupAutoscalingOptionsResponse, error) {
	return p.upstream.options(ctx, r)
}
