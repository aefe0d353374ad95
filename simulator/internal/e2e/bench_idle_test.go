//go:build bench

package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
)

// idleVariable makes the test binary the idle server, so that it has a process of its own as the provider does.
const idleVariable = "QUOTAMARK_BENCH_IDLE_SERVER"

func init() {
	if os.Getenv(idleVariable) == "" {
		return
	}
	listener := must(new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0"))
	server := grpc.NewServer()
	pb.RegisterCloudProviderServer(server, idleServer{})
	fmt.Println(listener.Addr())
	panic(server.Serve(listener))
}

func serveNothing(b *testing.B) pb.CloudProviderClient {
	command := exec.CommandContext(b.Context(), must(os.Executable()))
	command.Env = []string{idleVariable + "=1"}
	out := must(command.StdoutPipe())
	check(b, command.Start())
	var address string
	must(fmt.Fscanln(out, &address))
	connection := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials())))
	b.Cleanup(func() {
		check(b, connection.Close())
		_ = command.Wait() // it has been killed
	})
	return pb.NewCloudProviderClient(connection)
}

// idleServer answers with an empty message, and GetOptions as unimplemented, as the provider does.
type idleServer struct {
	pb.UnimplementedCloudProviderServer
}

func (idleServer) Refresh(
	context.Context, *pb.RefreshRequest,
) (*pb.RefreshResponse, error) {
	return &pb.RefreshResponse{}, nil
}

func (idleServer) NodeGroups(
	context.Context, *pb.NodeGroupsRequest,
) (*pb.NodeGroupsResponse, error) {
	return &pb.NodeGroupsResponse{}, nil
}

func (idleServer) NodeGroupTargetSize(
	context.Context, *pb.NodeGroupTargetSizeRequest,
) (*pb.NodeGroupTargetSizeResponse, error) {
	return &pb.NodeGroupTargetSizeResponse{}, nil
}

func (idleServer) NodeGroupNodes(
	context.Context, *pb.NodeGroupNodesRequest,
) (*pb.NodeGroupNodesResponse, error) {
	return &pb.NodeGroupNodesResponse{}, nil
}

func (idleServer) NodeGroupForNode(
	context.Context, *pb.NodeGroupForNodeRequest,
) (*pb.NodeGroupForNodeResponse, error) {
	return &pb.NodeGroupForNodeResponse{}, nil
}
