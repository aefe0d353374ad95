package proxy

import (
	"context"
	"fmt"
	"net"
	"path"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/cloudprovider/guarded"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/fakecloud"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
)

// connect serves in memory, and returns a connection to the server.
func connect(t *testing.T, server *grpc.Server) *grpc.ClientConn {
	listener := bufconn.Listen(1 << 20)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return listener.DialContext(ctx)
		}))
	testcheck.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// futureField is a field that no message has yet.
var futureField = protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "from the future")

// provider is a cloud with one group. It records each call, and adds futureField to each answer.
type provider struct {
	*fakecloud.Cloud
	cluster *fake.Cluster
	conn    *grpc.ClientConn

	mu              sync.Mutex
	calls, requests []string
}

func newProvider(t *testing.T) *provider {
	p := &provider{cluster: fake.New()}
	p.Cloud = fakecloud.New(fakecloud.GCE, p.cluster)
	p.Add(fakecloud.FourCores("pool"))
	record := func(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		p.record(info.FullMethod, request.(proto.Message))
		response, err := next(ctx, request)
		if err == nil {
			response.(proto.Message).ProtoReflect().SetUnknown(futureField)
		}
		return response, err
	}
	echo := func(_ any, stream grpc.ServerStream) error {
		var message emptypb.Empty
		if err := stream.RecvMsg(&message); err != nil {
			return err
		}
		method, _ := grpc.MethodFromServerStream(stream)
		p.record(method, &message)
		return stream.SendMsg(&message)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(record), grpc.UnknownServiceHandler(echo))
	pb.RegisterCloudProviderServer(server, &fakecloud.Server{Cloud: p.Cloud})
	p.conn = connect(t, server)
	return p
}

func (p *provider) record(method string, request proto.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, path.Base(method))
	p.requests = append(p.requests, encode(request))
}

// count returns how often a method has been called.
func (p *provider) count(method string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(p.calls), func(call string) bool { return call != method }))
}

func encode(message proto.Message) string {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	return fmt.Sprintf("%q", data)
}

// proxied returns a connection to a proxy in front of the provider.
func (p *provider) proxied(t *testing.T, rules ...guarded.Rule) *grpc.ClientConn {
	proxy, err := New(p.conn, func(upstream guarded.Upstream) (*guarded.Guard, func(), error) {
		guard := guarded.New(guarded.Config{Upstream: upstream, Cluster: p.cluster.Access(), Rules: rules})
		return guard, func() {}, guard.Start(t.Context())
	})
	testcheck.NoError(t, err)
	return connect(t, proxy.NewServer())
}

func invoke(t *testing.T, conn *grpc.ClientConn, method string, request proto.Message) (answer string, _ error) {
	request.ProtoReflect().SetUnknown(futureField)
	var response emptypb.Empty
	err := conn.Invoke(t.Context(), "/"+pb.CloudProvider_ServiceDesc.ServiceName+"/"+method, request, &response)
	return fmt.Sprintf("%s: %s, %v", method, encode(&response), err), err
}

// callEverything calls each method of the service and one that it lacks, in three loops, and returns the answers. In
// the last loop the provider fails.
func callEverything(t *testing.T, p *provider, conn *grpc.ClientConn) (answers []string) {
	node := &pb.ExternalGrpcNode{ProviderID: "fake://pool-1"}
	requests := map[string]proto.Message{
		"NodeGroupForNode":          &pb.NodeGroupForNodeRequest{Node: node},
		"NodeGroupIncreaseSize":     &pb.NodeGroupIncreaseSizeRequest{Id: "pool", Delta: 30},
		"NodeGroupTargetSize":       &pb.NodeGroupTargetSizeRequest{Id: "pool"},
		"NodeGroupNodes":            &pb.NodeGroupNodesRequest{Id: "pool"},
		"NodeGroupTemplateNodeInfo": &pb.NodeGroupTemplateNodeInfoRequest{Id: "pool"},
		"NodeGroupGetOptions":       &pb.NodeGroupAutoscalingOptionsRequest{Id: "pool"},
		"NodeGroupDeleteNodes":      &pb.NodeGroupDeleteNodesRequest{Id: "pool", Nodes: []*pb.ExternalGrpcNode{node}},
	}
	methods := []string{"Refresh", "NodeGroupOfTheFuture"}
	for _, method := range pb.CloudProvider_ServiceDesc.Methods {
		methods = append(methods, method.MethodName, method.MethodName)
	}
	for loop := range 3 {
		if loop == 2 {
			p.Fail(status.Error(codes.PermissionDenied, "the credentials have expired"))
		}
		for _, method := range methods {
			request := requests[method]
			if request == nil {
				request = &emptypb.Empty{}
			}
			answer, _ := invoke(t, conn, method, request)
			answers = append(answers, answer)
		}
	}
	return answers
}

func TestWithNoLimitsBothSidesExchangeTheSameAsWithoutTheProxy(t *testing.T) {
	bare, behind := newProvider(t), newProvider(t)
	want := callEverything(t, bare, bare.conn)
	testcheck.Equal(t, "what the autoscaler gets", want, callEverything(t, behind, behind.proxied(t)))
	testcheck.Equal(t, "the provider's calls", bare.calls, behind.calls)
	testcheck.Equal(t, "their requests", bare.requests, behind.requests)
	testcheck.Contains(t, "the answers", fmt.Sprint(want), "from the future", "expired", "Unimplemented")
	testcheck.Equal(t, "machines", 120, behind.Machines())
}

// limited returns a provider whose group has two nodes of the five that its quota pays for, and its proxy.
func limited(t *testing.T) (*provider, *grpc.ClientConn) {
	p := newProvider(t)
	p.cluster.SetQuota("a", 20)
	p.Order("pool", 2)
	p.Boot()
	return p, p.proxied(t, guarded.Rule{Pattern: "*", Tenant: nodegroup.Tenant{Namespace: "a"}})
}

func TestALimitLowersTheMaximumAndStopsTheCall(t *testing.T) {
	p, conn := limited(t)
	client, ctx := pb.NewCloudProviderClient(conn), t.Context()
	_, err := client.Refresh(ctx, &pb.RefreshRequest{})
	testcheck.NoError(t, err)
	listed, err := client.NodeGroups(ctx, &pb.NodeGroupsRequest{})
	testcheck.NoError(t, err)
	found, err := client.NodeGroupForNode(ctx,
		&pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{ProviderID: "fake://pool-1"}})
	testcheck.NoError(t, err)
	testcheck.Equal(t, "MaxSize", [2]int32{5, 5}, [2]int32{listed.NodeGroups[0].MaxSize, found.NodeGroup.MaxSize})
	testcheck.Equal(t, "unknown fields", futureField, []byte(found.ProtoReflect().GetUnknown()))

	_, err = client.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: "pool", Delta: 4})
	testcheck.Equal(t, "four more", codes.ResourceExhausted, status.Code(err))
	_, err = invoke(t, conn, "NodeGroupAtomicIncreaseSize", &pb.NodeGroupIncreaseSizeRequest{Id: "pool", Delta: 4})
	testcheck.Equal(t, "four more by a method of the future", codes.Unimplemented, status.Code(err))
	testcheck.Equal(t, "calls", 0, p.count("NodeGroupIncreaseSize")+p.count("NodeGroupAtomicIncreaseSize"))
}

func TestAnAnswerIsRepeatedOnlyWhileTheGroupListsTheNode(t *testing.T) {
	cluster := fake.New()
	cloud := fakecloud.New(fakecloud.GCE, cluster)
	cloud.Add(fakecloud.FourCores("pool"))
	cloud.Order("pool", 1)
	cloud.Boot()
	p := &provider{Cloud: cloud, cluster: cluster}
	record := func(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		p.record(info.FullMethod, request.(proto.Message))
		return next(ctx, request)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(record))
	pb.RegisterCloudProviderServer(server, &fakecloud.Server{Cloud: cloud})
	p.conn = connect(t, server)
	client := pb.NewCloudProviderClient(p.proxied(t, guarded.Rule{Pattern: "*"}))
	loop := func() (group string) {
		_, err := client.Refresh(t.Context(), &pb.RefreshRequest{})
		testcheck.NoError(t, err)
		found, err := client.NodeGroupForNode(t.Context(),
			&pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{ProviderID: "fake://pool-1"}})
		testcheck.NoError(t, err)
		return found.GetNodeGroup().GetId()
	}
	testcheck.Equal(t, "its group", []string{"pool", "pool", "pool"}, []string{loop(), loop(), loop()})
	testcheck.Equal(t, "calls", 1, p.count("NodeGroupForNode"))
	cloud.Remove("pool")
	testcheck.Equal(t, "its group once it is gone", "", loop())
}
