package proxy

import (
	"cmp"
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/cloudprovider/guarded"
	"github.com/quotamark/quotamark/nodegroup"
)

// upstream is the server behind the proxy. It implements guarded.Upstream.
type upstream struct {
	pb.CloudProviderClient
	conn    *grpc.ClientConn
	answers answers
}

func (u *upstream) Groups(ctx context.Context) (groups []guarded.Group, _ error) {
	response, err := u.NodeGroups(ctx, &pb.NodeGroupsRequest{})
	if err != nil {
		return nil, err
	}
	u.answers.setGroups(response.NodeGroups)
	for _, message := range response.NodeGroups {
		groups = append(groups, group{u, message})
	}
	return groups, nil
}

// groupForNode returns the server's answer, which the caller must not change.
func (u *upstream) groupForNode(
	ctx context.Context, r *pb.NodeGroupForNodeRequest,
) (*pb.NodeGroupForNodeResponse, error) {
	providerID := r.GetNode().GetProviderID()
	if response := u.answers.groupOf(providerID); response != nil {
		return response, nil
	}
	response, err := u.NodeGroupForNode(ctx, r)
	u.answers.setGroupOf(providerID, response)
	return response, err
}

func (u *upstream) options(
	ctx context.Context, r *pb.NodeGroupAutoscalingOptionsRequest,
) (*pb.NodeGroupAutoscalingOptionsResponse, error) {
	if known := u.answers.optionsFor(r); known != nil {
		return known.response, known.err
	}
	response, err := u.NodeGroupGetOptions(ctx, r)
	if err == nil || status.Code(err) == codes.Unimplemented {
		u.answers.setOptions(&options{r, response, err})
	}
	return response, err
}

// group implements guarded.Group.
type group struct {
	upstream *upstream
	message  *pb.NodeGroup
}

func (g group) ID() string { return g.message.Id }

func (g group) Bounds(context.Context) (minSize, maxSize int) {
	return int(g.message.MinSize), int(g.message.MaxSize)
}

func (g group) TargetSize(ctx context.Context) (int, error) {
	response, err := g.upstream.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: g.ID()})
	return int(response.GetTargetSize()), err
}

func (g group) Instances(ctx context.Context) ([]guarded.Instance, error) {
	response, err := g.upstream.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: g.ID()})
	if err != nil {
		return nil, err
	}
	g.upstream.answers.setInstances(g.ID(), response.Instances)
	instances := make([]guarded.Instance, len(response.Instances))
	for i, message := range response.Instances {
		info := message.GetStatus().GetErrorInfo()
		instances[i] = guarded.Instance{
			ProviderID: message.Id,
			State:      nodegroup.State(message.GetStatus().GetInstanceState()),
			Failure:    cmp.Or(info.GetErrorMessage(), info.GetErrorCode()),
		}
	}
	return instances, nil
}

// Template decodes the template from whichever field the server fills: older ones use NodeInfo, newer ones NodeBytes.
func (g group) Template(ctx context.Context) (guarded.Template, error) {
	response, err := g.upstream.NodeGroupTemplateNodeInfo(ctx, &pb.NodeGroupTemplateNodeInfoRequest{Id: g.ID()})
	encoded := response.GetNodeBytes()
	if len(encoded) == 0 {
		encoded = response.GetNodeInfo()
	}
	if len(encoded) == 0 {
		return guarded.Template{}, err
	}
	var node corev1.Node
	err = node.Unmarshal(encoded)
	return guarded.Template{Node: &node}, err
}

func (g group) IsZeroOrMax(ctx context.Context) (bool, error) {
	request := &pb.NodeGroupAutoscalingOptionsRequest{Id: g.ID(), Defaults: &pb.NodeGroupAutoscalingOptions{}}
	response, err := g.upstream.NodeGroupGetOptions(ctx, request)
	if status.Code(err) == codes.Unimplemented {
		return false, nil
	}
	return response.GetNodeGroupAutoscalingOptions().GetZeroOrMaxNodeScaling(), err
}
