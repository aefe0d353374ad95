package externalgrpc

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
)

func (s *server) PricingNodePrice(
	_ context.Context, r *pb.PricingNodePriceRequest,
) (*pb.PricingNodePriceResponse, error) {
	if err := s.provider.Pricing(); err != nil {
		return nil, StatusOf(err)
	}
	price, err := s.provider.NodePrice(nodeOf(r.GetNode()), pricingPeriod(r.GetStartTimestamp(), r.GetEndTimestamp()))
	return &pb.PricingNodePriceResponse{Price: price}, StatusOf(err)
}

func (s *server) PricingPodPrice(_ context.Context, r *pb.PricingPodPriceRequest) (*pb.PricingPodPriceResponse, error) {
	if err := s.provider.Pricing(); err != nil {
		return nil, StatusOf(err)
	}
	var pod corev1.Pod
	if err := pod.Unmarshal(r.GetPodBytes()); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "pod_bytes: %v", err)
	}
	price := s.provider.PodPrice(&pod, pricingPeriod(r.GetStartTimestamp(), r.GetEndTimestamp()))
	return &pb.PricingPodPriceResponse{Price: price}, nil
}

// pricingPeriod returns end minus start, and never less than zero. Older cluster-autoscalers do not set these fields
// and always price one hour, so that is the default.
func pricingPeriod(start, end *timestamppb.Timestamp) time.Duration {
	if start == nil || end == nil {
		return time.Hour
	}
	return max(end.AsTime().Sub(start.AsTime()), 0)
}
