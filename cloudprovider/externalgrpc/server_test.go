package externalgrpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/cloudprovider"
	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// serve offers the group g, with the node g-1, under a quota of 20 cores.
func serve(t *testing.T, change func(*nodegroup.Spec)) (pb.CloudProviderClient, *fake.Cluster, *gate.Gate) {
	t.Helper()
	cluster, spec := fake.New(), fake.Group("g", "a")
	change(spec)
	cluster.SetQuota("a", 20)
	cluster.SetNode(spec.Template("g-1"))
	groups := []*nodegroup.Spec{spec}
	guard, err := gate.New(gate.Config{Access: cluster.Access(), Groups: groups, Backends: cluster.Backends()})
	testcheck.NoError(t, err)
	testcheck.NoError(t, guard.Start(t.Context()))

	listener, server := bufconn.Listen(1<<20), grpc.NewServer()
	Register(server, cloudprovider.New(cloudprovider.Config{Gate: guard, GPULabel: "accelerator"}))
	go func() { _ = server.Serve(listener) }() // the calls would show a failure
	t.Cleanup(server.Stop)
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	connection, err := grpc.NewClient("passthrough:///memory",
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dial))
	testcheck.NoError(t, err)
	t.Cleanup(func() { testcheck.NoError(t, connection.Close()) })
	client := pb.NewCloudProviderClient(connection)
	must(client.Refresh(t.Context(), &pb.RefreshRequest{}))
	return client, cluster, guard
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func codeOf[T any](_ T, err error) codes.Code { return status.Code(err) }

func TestWhatTheAutoscalerReads(t *testing.T) {
	client, _, _ := serve(t, func(g *nodegroup.Spec) { g.MinSize = 1 })
	ctx := t.Context()
	group := must(client.NodeGroups(ctx, &pb.NodeGroupsRequest{})).GetNodeGroups()[0]
	testcheck.Equal(t, "the group", "g 1 5", fmt.Sprint(group.GetId(), " ", group.GetMinSize(), group.GetMaxSize()))
	target := must(client.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: "g"}))
	testcheck.Equal(t, "the target size", 1, target.GetTargetSize())
	for id, want := range map[string]string{"kubemark://g-1": "g", "kubemark://unknown": "", "gce://g-1": ""} {
		request := &pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{ProviderID: id}}
		testcheck.Equal(t, "the group of "+id, want, must(client.NodeGroupForNode(ctx, request)).GetNodeGroup().GetId())
	}

	template := must(client.NodeGroupTemplateNodeInfo(ctx, &pb.NodeGroupTemplateNodeInfoRequest{Id: "g"}))
	var node corev1.Node
	testcheck.NoError(t, node.Unmarshal(template.GetNodeBytes()))
	testcheck.Equal(t, "the template's cores", 4, node.Status.Allocatable.Cpu().Value())
	testcheck.Equal(t, "the field that 1.33 reads", template.GetNodeBytes(), template.GetNodeInfo())

	testcheck.Equal(t, "the GPU label", "accelerator", must(client.GPULabel(ctx, &pb.GPULabelRequest{})).GetLabel())
	gpus := must(client.GetAvailableGPUTypes(ctx, &pb.GetAvailableGPUTypesRequest{}))
	testcheck.Equal(t, "GPU types", 3, len(gpus.GetGpuTypes()))
}

func TestStatusCodes(t *testing.T) {
	client, cluster, _ := serve(t, func(g *nodegroup.Spec) { g.MinSize = 1 })
	ctx := t.Context()
	increase := func(group string, delta int32) codes.Code {
		return codeOf(client.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: delta}))
	}
	last := &pb.NodeGroupDeleteNodesRequest{Id: "g", Nodes: []*pb.ExternalGrpcNode{{ProviderID: "kubemark://g-1"}}}
	cancel := &pb.NodeGroupDecreaseTargetSizeRequest{Id: "g", Delta: -4}
	options := &pb.NodeGroupAutoscalingOptionsRequest{Id: "g"}

	testcheck.Equal(t, "an unknown group", codes.NotFound, increase("h", 1))
	testcheck.Equal(t, "no node", codes.InvalidArgument, increase("g", 0))
	testcheck.Equal(t, "past the quota", codes.ResourceExhausted, increase("g", 5))
	testcheck.Equal(t, "within it", codes.OK, increase("g", 4))
	testcheck.Equal(t, "a cancellation", codes.OK, codeOf(client.NodeGroupDecreaseTargetSize(ctx, cancel)))
	testcheck.Equal(t, "below the minimum", codes.FailedPrecondition, codeOf(client.NodeGroupDeleteNodes(ctx, last)))
	testcheck.Equal(t, "options", codes.Unimplemented, codeOf(client.NodeGroupGetOptions(ctx, options)))
	testcheck.Equal(t, "Cleanup", codes.OK, codeOf(client.Cleanup(ctx, &pb.CleanupRequest{})))
	cluster.Fail(fake.ReadQuotas, errors.New("broken"))
	testcheck.Equal(t, "a quota that cannot be read", codes.Unavailable, increase("g", 1))
}

func TestTheLongestListOfFailuresFitsInOneAnswer(t *testing.T) {
	const size = 30_000
	client, cluster, guard := serve(t, func(g *nodegroup.Spec) { g.MaxSize = size })
	cluster.SetQuota("a", 4*size)
	// The message is long, and not valid UTF-8.
	cause := errors.New(strings.Repeat("é\xff", 5000))
	cluster.Fail(fake.CreateNode, apierrors.NewForbidden(corev1.Resource("nodes"), "", cause))
	must(client.NodeGroupIncreaseSize(t.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: "g", Delta: size - 1}))
	go guard.Run(klog.NewContext(t.Context(), klog.Logger{}))

	testcheck.Eventually(t, "instances that are out of resources", size-1, func() (count int) {
		response := must(client.NodeGroupNodes(t.Context(), &pb.NodeGroupNodesRequest{Id: "g"}))
		for _, instance := range response.GetInstances() {
			if instance.GetStatus().GetErrorInfo().GetInstanceErrorClass() == 1 {
				count++
			}
		}
		return count
	})
}

func TestPrices(t *testing.T) {
	start, end := timestamppb.New(time.Unix(0, 0)), timestamppb.New(time.Unix(7200, 0))
	template := &pb.ExternalGrpcNode{Name: "template", Labels: map[string]string{nodegroup.GroupLabel: "g"}}
	request := &pb.PricingNodePriceRequest{Node: template, StartTimestamp: start, EndTimestamp: end}
	free, _, _ := serve(t, func(*nodegroup.Spec) {})
	testcheck.Equal(t, "with no price", codes.Unimplemented, codeOf(free.PricingNodePrice(t.Context(), request)))

	client, _, _ := serve(t, func(g *nodegroup.Spec) { g.Price = 10 })
	testcheck.Equal(t, "a node for two hours", 20, must(client.PricingNodePrice(t.Context(), request)).GetPrice())
	request = &pb.PricingNodePriceRequest{Node: &pb.ExternalGrpcNode{Name: "g-1"}}
	testcheck.Equal(t, "a node, with no times", 10, must(client.PricingNodePrice(t.Context(), request)).GetPrice())

	container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: fake.Cores(1)}}
	pod := must((&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}).Marshal())
	forPod := &pb.PricingPodPriceRequest{PodBytes: pod, StartTimestamp: start, EndTimestamp: end}
	testcheck.Equal(t, "a quarter of a node", 5, must(client.PricingPodPrice(t.Context(), forPod)).GetPrice())
}
