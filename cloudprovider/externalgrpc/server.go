package externalgrpc

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/cloudprovider"
	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// cluster-autoscaler rejects a response over 4 MiB. With these limits one response holds 2,000 groups, or 30,000
// instances that have all failed.
const (
	// maxTextBytes is the maximum length of a debug string or an error message.
	maxTextBytes = 1024
	// minErrorMessages is how many of a group's failed instances are sure to keep their error message.
	minErrorMessages = 400
)

// truncate shortens text to maxTextBytes and drops invalid UTF-8, which protobuf rejects.
func truncate(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxTextBytes)], "")
}

// Register adds the provider's service to a gRPC server.
func Register(registrar grpc.ServiceRegistrar, provider *cloudprovider.Provider) {
	pb.RegisterCloudProviderServer(registrar, &server{provider: provider})
}

// server implements the externalgrpc service by calling a Provider. NodeGroupGetOptions is left to the embedded type,
// which answers Unimplemented, because an options message would replace all of cluster-autoscaler's defaults.
type server struct {
	pb.UnimplementedCloudProviderServer
	provider *cloudprovider.Provider
}

func (s *server) NodeGroups(context.Context, *pb.NodeGroupsRequest) (*pb.NodeGroupsResponse, error) {
	response := &pb.NodeGroupsResponse{}
	for _, group := range s.provider.NodeGroups() {
		response.NodeGroups = append(response.NodeGroups, groupMessage(group))
	}
	return response, nil
}

// NodeGroupForNode returns a node's group. For another provider's node the response is empty, since an error would
// block all scale-up.
func (s *server) NodeGroupForNode(
	_ context.Context, r *pb.NodeGroupForNodeRequest,
) (*pb.NodeGroupForNodeResponse, error) {
	response := &pb.NodeGroupForNodeResponse{}
	if group := s.provider.NodeGroupForNode(nodeOf(r.GetNode())); group != nil {
		response.NodeGroup = groupMessage(group)
	}
	return response, nil
}

func (s *server) GPULabel(context.Context, *pb.GPULabelRequest) (*pb.GPULabelResponse, error) {
	return &pb.GPULabelResponse{Label: s.provider.GPULabel()}, nil
}

func (s *server) GetAvailableGPUTypes(
	context.Context, *pb.GetAvailableGPUTypesRequest,
) (*pb.GetAvailableGPUTypesResponse, error) {
	response := &pb.GetAvailableGPUTypesResponse{GpuTypes: map[string]*anypb.Any{}}
	for name := range s.provider.GetAvailableGPUTypes() {
		response.GpuTypes[name] = &anypb.Any{}
	}
	return response, nil
}

// Cleanup does nothing, because the server outlives any one cluster-autoscaler.
func (s *server) Cleanup(context.Context, *pb.CleanupRequest) (*pb.CleanupResponse, error) {
	return &pb.CleanupResponse{}, nil
}

func (s *server) Refresh(ctx context.Context, _ *pb.RefreshRequest) (*pb.RefreshResponse, error) {
	return &pb.RefreshResponse{}, StatusOf(s.provider.Refresh(ctx))
}

func (s *server) NodeGroupTargetSize(
	_ context.Context, r *pb.NodeGroupTargetSizeRequest,
) (*pb.NodeGroupTargetSizeResponse, error) {
	group, err := s.group(r.GetId())
	if err != nil {
		return nil, err
	}
	return &pb.NodeGroupTargetSizeResponse{TargetSize: int32(group.TargetSize())}, nil
}

func (s *server) NodeGroupIncreaseSize(
	ctx context.Context, r *pb.NodeGroupIncreaseSizeRequest,
) (*pb.NodeGroupIncreaseSizeResponse, error) {
	group, err := s.group(r.GetId())
	if err != nil {
		return nil, err
	}
	return &pb.NodeGroupIncreaseSizeResponse{}, StatusOf(group.IncreaseSize(ctx, int(r.GetDelta())))
}

func (s *server) NodeGroupDeleteNodes(
	ctx context.Context, r *pb.NodeGroupDeleteNodesRequest,
) (*pb.NodeGroupDeleteNodesResponse, error) {
	group, err := s.group(r.GetId())
	if err != nil {
		return nil, err
	}
	var nodes []*corev1.Node
	for _, node := range r.GetNodes() {
		nodes = append(nodes, nodeOf(node))
	}
	return &pb.NodeGroupDeleteNodesResponse{}, StatusOf(group.DeleteNodes(ctx, nodes))
}

func (s *server) NodeGroupDecreaseTargetSize(
	ctx context.Context, r *pb.NodeGroupDecreaseTargetSizeRequest,
) (*pb.NodeGroupDecreaseTargetSizeResponse, error) {
	group, err := s.group(r.GetId())
	if err != nil {
		return nil, err
	}
	return &pb.NodeGroupDecreaseTargetSizeResponse{}, StatusOf(group.DecreaseTargetSize(ctx, int(r.GetDelta())))
}

// NodeGroupNodes lists a group's instances. To bound the response's size, error messages are omitted once their total
// length exceeds a budget.
func (s *server) NodeGroupNodes(_ context.Context, r *pb.NodeGroupNodesRequest) (*pb.NodeGroupNodesResponse, error) {
	group, err := s.group(r.GetId())
	if err != nil {
		return nil, err
	}
	response := &pb.NodeGroupNodesResponse{}
	textBudget := maxTextBytes * minErrorMessages
	for _, instance := range group.Nodes() {
		message := instanceMessage(instance)
		if info := message.GetStatus().GetErrorInfo(); info != nil {
			textBudget -= len(info.ErrorMessage)
			if textBudget < 0 {
				info.ErrorMessage = ""
			}
		}
		response.Instances = append(response.Instances, message)
	}
	return response, nil
}

// NodeGroupTemplateNodeInfo returns the group's template Node, encoded as protobuf.
func (s *server) NodeGroupTemplateNodeInfo(
	_ context.Context, r *pb.NodeGroupTemplateNodeInfoRequest,
) (*pb.NodeGroupTemplateNodeInfoResponse, error) {
	group, err := s.group(r.GetId())
	if err != nil {
		return nil, err
	}
	node, err := group.TemplateNodeInfo().Marshal()
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	// cluster-autoscaler 1.33 reads only NodeInfo and 1.35 only NodeBytes. Each panics if its field is empty.
	return &pb.NodeGroupTemplateNodeInfoResponse{NodeInfo: node, NodeBytes: node}, nil
}

// group returns the group with the given id, or a NotFound status.
func (s *server) group(id string) (*cloudprovider.NodeGroup, error) {
	if group := s.provider.NodeGroup(id); group != nil {
		return group, nil
	}
	return nil, status.Errorf(codes.NotFound, "no node group is named %q", id)
}

// groupMessage converts a group to its protobuf message.
func groupMessage(group *cloudprovider.NodeGroup) *pb.NodeGroup {
	return &pb.NodeGroup{
		Id:      group.Id(),
		MinSize: int32(group.MinSize()),
		MaxSize: int32(group.MaxSize()),
		Debug:   truncate(group.Debug()),
	}
}

// nodeOf converts the few fields that the protocol carries back to a Node.
func nodeOf(node *pb.ExternalGrpcNode) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        node.GetName(),
			Labels:      node.GetLabels(),
			Annotations: node.GetAnnotations(),
		},
		Spec: corev1.NodeSpec{ProviderID: node.GetProviderID()},
	}
}

// instanceMessage converts an instance, with any failure, to its protobuf message.
func instanceMessage(instance nodegroup.Instance) *pb.Instance {
	state := &pb.InstanceStatus{InstanceState: pb.InstanceStatus_InstanceState(instance.State)}
	if failure := instance.Failure; failure != nil {
		state.ErrorInfo = &pb.InstanceErrorInfo{
			ErrorCode:          failure.Code,
			ErrorMessage:       truncate(failure.Message),
			InstanceErrorClass: failure.Class(),
		}
	}
	return &pb.Instance{Id: instance.ProviderID(), Status: state}
}

// StatusOf converts a provider's error to a gRPC status, and nil to nil. A refusal is ResourceExhausted, unless the
// limits could not be read. That case, like any unknown error, is Unavailable.
func StatusOf(err error) error {
	code := codes.Unavailable
	refusal, refused := errors.AsType[*quotaguard.RefusalError](err)
	switch {
	case err == nil:
		return nil
	case refused && refusal.Limit.Rule != quotaguard.Unreadable:
		code = codes.ResourceExhausted
	case errors.Is(err, cloudprovider.ErrNotImplemented):
		code = codes.Unimplemented
	case errors.Is(err, cloudprovider.ErrInvalid):
		code = codes.InvalidArgument
	case errors.Is(err, cloudprovider.ErrTooFew):
		code = codes.FailedPrecondition
	}
	return status.Error(code, truncate(err.Error()))
}
