// Package proxy puts the guard between cluster-autoscaler and the externalgrpc server of a provider of real nodes. It
// lowers the groups' minimum and maximum sizes and decides on each scale-up. Everything else passes through whole, with
// its errors and its unknown fields.
//
// Like package externalgrpc, it must not be linked into cluster-autoscaler.
package proxy

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider/externalgrpc"
	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/cloudprovider/guarded"
)

// parallelism is how many groups the guard reads at once. Cluster-autoscaler also calls a server concurrently.
const parallelism = 8

// Proxy implements the externalgrpc service by calling another server.
type Proxy struct {
	passThrough
	Guard *guarded.Guard
	// Stop stops the guard, and closes the connection.
	Stop func()
}

// Start starts the guard for a configuration with upstream.address. That server need not be up yet.
func Start(ctx context.Context, config *builder.Config, options builder.Options) (*Proxy, error) {
	conn, err := dial(config)
	if err != nil {
		return nil, err
	}
	p, err := New(conn, func(upstream guarded.Upstream) (*guarded.Guard, func(), error) {
		return builder.StartGuard(ctx, config, upstream, parallelism, options)
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return p, nil
}

// New returns a proxy for the server at conn, with the guard that startGuard starts.
func New(
	conn *grpc.ClientConn, startGuard func(guarded.Upstream) (_ *guarded.Guard, stop func(), _ error),
) (*Proxy, error) {
	u := &upstream{CloudProviderClient: pb.NewCloudProviderClient(conn), conn: conn}
	guard, stopGuard, err := startGuard(u)
	if err != nil {
		return nil, err
	}
	stop := func() {
		stopGuard()
		_ = conn.Close()
	}
	return &Proxy{passThrough: passThrough{upstream: u}, Guard: guard, Stop: stop}, nil
}

// NewServer returns a gRPC server that serves the proxy.
func (p *Proxy) NewServer(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append(options, grpc.UnknownServiceHandler(p.forwardUnknown))...)
	pb.RegisterCloudProviderServer(server, p)
	return server
}

// forwardUnknown passes on a method that a later cluster-autoscaler has added to the service. One whose name says that
// it adds nodes is not implemented, or it would get past the guard.
func (p *Proxy) forwardUnknown(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	name, isOfService := strings.CutPrefix(method, "/"+pb.CloudProvider_ServiceDesc.ServiceName+"/")
	if !isOfService || strings.Contains(name, "Increase") || strings.Contains(name, "Create") {
		return status.Errorf(codes.Unimplemented, "unknown method %s", method)
	}
	// An empty message keeps all the fields that it is decoded from, as unknown ones.
	var request, response emptypb.Empty
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	if err := p.upstream.conn.Invoke(stream.Context(), method, &request, &response); err != nil {
		return err
	}
	return stream.SendMsg(&response)
}

// Refresh refreshes the upstream provider, and then the guard.
func (p *Proxy) Refresh(ctx context.Context, r *pb.RefreshRequest) (response *pb.RefreshResponse, _ error) {
	p.upstream.answers.startLoop()
	err := p.Guard.Refresh(ctx, func(ctx context.Context) (err error) {
		response, err = p.upstream.Refresh(ctx, r)
		return err
	})
	return response, err
}

// NodeGroups lists the groups, with the guard's bounds.
func (p *Proxy) NodeGroups(ctx context.Context, r *pb.NodeGroupsRequest) (*pb.NodeGroupsResponse, error) {
	response, err := p.upstream.NodeGroups(ctx, r)
	for _, group := range response.GetNodeGroups() {
		p.applyBounds(group)
	}
	return response, err
}

// NodeGroupForNode returns a node's group, with the guard's bounds.
func (p *Proxy) NodeGroupForNode(
	ctx context.Context, r *pb.NodeGroupForNodeRequest,
) (*pb.NodeGroupForNodeResponse, error) {
	response, err := p.upstream.groupForNode(ctx, r)
	if response.GetNodeGroup().GetId() != "" {
		response = proto.CloneOf(response)
		p.applyBounds(response.NodeGroup)
	}
	return response, err
}

func (p *Proxy) applyBounds(group *pb.NodeGroup) {
	minSize, maxSize := p.Guard.Bounds(group.Id, int(group.MinSize), int(group.MaxSize))
	group.MinSize, group.MaxSize = int32(minSize), int32(maxSize)
}

// NodeGroupIncreaseSize passes a scale-up on if the guard approves it.
func (p *Proxy) NodeGroupIncreaseSize(
	ctx context.Context, r *pb.NodeGroupIncreaseSizeRequest,
) (response *pb.NodeGroupIncreaseSizeResponse, _ error) {
	wasCalled := false
	err := p.Guard.IncreaseSize(ctx, r.GetId(), int(r.GetDelta()), func(ctx context.Context) (err error) {
		wasCalled = true
		response, err = p.upstream.NodeGroupIncreaseSize(ctx, r)
		return err
	})
	if !wasCalled {
		return nil, externalgrpc.StatusOf(err)
	}
	return response, err
}
