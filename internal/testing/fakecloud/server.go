package fakecloud

import (
	"context"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
)

// Server serves a Cloud over externalgrpc.
type Server struct {
	pb.UnimplementedCloudProviderServer
	Cloud *Cloud
	// nextIncrease, if set, takes the place of the next scale-up.
	nextIncrease atomic.Pointer[func(context.Context) error]
}

// InterceptIncrease makes the next scale-up call answer instead of ordering anything.
func (s *Server) InterceptIncrease(answer func(context.Context) error) { s.nextIncrease.Store(&answer) }

func (s *Server) group(id string) (*Group, error) {
	groups, err := s.Cloud.listing()
	if i := slices.IndexFunc(groups, func(g Group) bool { return g.Name == id }); i >= 0 {
		return &groups[i], err
	}
	return &Group{}, status.Errorf(codes.NotFound, "no group %q", id)
}

func (g *Group) message() *pb.NodeGroup {
	return &pb.NodeGroup{Id: g.Name, MinSize: int32(g.MinSize), MaxSize: int32(g.MaxSize)}
}

// Refresh refreshes the cloud.
func (s *Server) Refresh(context.Context, *pb.RefreshRequest) (*pb.RefreshResponse, error) {
	return &pb.RefreshResponse{}, s.Cloud.refresh()
}

// NodeGroups lists the groups that are not hidden.
func (s *Server) NodeGroups(context.Context, *pb.NodeGroupsRequest) (*pb.NodeGroupsResponse, error) {
	groups, err := s.Cloud.listing()
	response := &pb.NodeGroupsResponse{}
	for i := range groups {
		response.NodeGroups = append(response.NodeGroups, groups[i].message())
	}
	return response, err
}

// NodeGroupForNode returns the group that lists a node.
func (s *Server) NodeGroupForNode(
	_ context.Context, r *pb.NodeGroupForNodeRequest,
) (*pb.NodeGroupForNodeResponse, error) {
	groups, err := s.Cloud.listing()
	for i := range groups {
		if slices.Contains(groups[i].listed, r.GetNode().GetProviderID()) {
			return &pb.NodeGroupForNodeResponse{NodeGroup: groups[i].message()}, err
		}
	}
	return &pb.NodeGroupForNodeResponse{}, err
}

// NodeGroupTargetSize returns the target size that the cloud reports.
func (s *Server) NodeGroupTargetSize(
	_ context.Context, r *pb.NodeGroupTargetSizeRequest,
) (*pb.NodeGroupTargetSizeResponse, error) {
	g, err := s.group(r.GetId())
	return &pb.NodeGroupTargetSizeResponse{TargetSize: int32(g.target)}, err
}

// NodeGroupNodes returns the instances that the cloud reports.
func (s *Server) NodeGroupNodes(_ context.Context, r *pb.NodeGroupNodesRequest) (*pb.NodeGroupNodesResponse, error) {
	g, err := s.group(r.GetId())
	response := &pb.NodeGroupNodesResponse{}
	for _, id := range g.listed {
		response.Instances = append(response.Instances, &pb.Instance{Id: id})
	}
	return response, err
}

// NodeGroupTemplateNodeInfo returns a group's template.
func (s *Server) NodeGroupTemplateNodeInfo(
	_ context.Context, r *pb.NodeGroupTemplateNodeInfoRequest,
) (*pb.NodeGroupTemplateNodeInfoResponse, error) {
	g, err := s.group(r.GetId())
	if err != nil {
		return nil, err
	}
	encoded, err := newNode("template", g.Name, g.TemplateCores).Marshal()
	return &pb.NodeGroupTemplateNodeInfoResponse{NodeBytes: encoded}, err
}

// NodeGroupIncreaseSize orders machines.
func (s *Server) NodeGroupIncreaseSize(
	ctx context.Context, r *pb.NodeGroupIncreaseSizeRequest,
) (*pb.NodeGroupIncreaseSizeResponse, error) {
	if answer := s.nextIncrease.Swap(nil); answer != nil {
		return &pb.NodeGroupIncreaseSizeResponse{}, (*answer)(ctx)
	}
	_, err := s.group(r.GetId())
	if err == nil {
		s.Cloud.Order(r.GetId(), int(r.GetDelta()))
	}
	return &pb.NodeGroupIncreaseSizeResponse{}, err
}
