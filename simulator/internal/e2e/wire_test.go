package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/server"
	"github.com/quotamark/quotamark/nodegroup"
)

// rawCodec sends and receives bytes as they are, so that the test does not share generated code with the server.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return v.([]byte), nil }
func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = append([]byte{}, data...)
	return nil
}

func number(field protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(value))
}

func text(field protowire.Number, value string) []byte { return message(field, []byte(value)) }

func message(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

// The field numbers here are those of cluster-autoscaler 1.33 to 1.36.
func TestTheWireFormat(t *testing.T) {
	w := newWorld(t)
	w.apply(quota("requests.cpu: 9"))
	w.limitHost("replicationcontrollers")
	config := w.config("{name: g, minSize: 1, maxSize: 9, tenant: {namespace: @}, node: {resources: {cpu: 4}}}")
	s := must(server.Start(t.Context(), config, server.Options{Address: "127.0.0.1:0"}))
	defer s.Stop()
	connection := must(grpc.NewClient(s.Address, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer func() { check(t, connection.Close()) }()
	invoke := func(method string, request []byte) (response []byte, code codes.Code) {
		const service = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"
		err := connection.Invoke(t.Context(), service+method, request, &response, grpc.ForceCodec(rawCodec{}))
		return response, status.Code(err)
	}
	call := func(method string, request []byte, wantCode codes.Code, want ...[]byte) {
		t.Helper()
		got, code := invoke(method, request)
		equal(t, method, wantCode, code)
		if diff := cmp.Diff(string(slices.Concat(want...)), string(got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", method, diff)
		}
	}
	group, id := s.Provider.NodeGroup("g"), text(1, "g")
	groupField := message(1, id, number(2, 1), number(3, 2), text(4, group.Debug()))
	resize := func(delta int64) []byte { return slices.Concat(number(1, delta), text(2, "g")) }

	call("Refresh", nil, codes.OK)
	call("NodeGroups", nil, codes.OK, groupField)
	call("GPULabel", nil, codes.OK, text(1, "cloud.google.com/gke-accelerator"))
	types, _ := invoke("GetAvailableGPUTypes", nil)
	if entry := message(1, text(1, "nvidia-tesla-k80"), message(2)); !bytes.Contains(types, entry) {
		t.Errorf("GetAvailableGPUTypes: got %q, want it to have the map entry %q", types, entry)
	}

	template := must(group.TemplateNodeInfo().Marshal())
	call("NodeGroupTemplateNodeInfo", id, codes.OK, message(1, template), message(2, template))
	var node corev1.Node
	check(t, node.Unmarshal(template))
	equal(t, "the template's pod capacity", 110, node.Status.Allocatable.Pods().Value())
	call("NodeGroupTemplateNodeInfo", text(1, "other"), codes.NotFound)

	call("NodeGroupIncreaseSize", resize(3), codes.ResourceExhausted)
	call("NodeGroupIncreaseSize", resize(0), codes.InvalidArgument)
	call("NodeGroupIncreaseSize", resize(2), codes.OK)
	call("NodeGroupTargetSize", id, codes.OK, number(1, 2))
	call("NodeGroupDecreaseTargetSize", resize(-3), codes.FailedPrecondition)
	call("NodeGroupDecreaseTargetSize", resize(-1), codes.OK)

	var instance nodegroup.Instance
	poll(t, "the failed instance", func() string {
		instances := group.Nodes()
		if len(instances) != 1 {
			return fmt.Sprintf("got %d instances, want 1", len(instances))
		}
		instance = instances[0]
		if instance.Failure == nil || !strings.Contains(instance.Failure.Message, instance.Name) {
			return fmt.Sprintf("got the failure %+v, want one that names %s", instance.Failure, instance.Name)
		}
		return ""
	})
	call("NodeGroupNodes", id, codes.OK, message(1, text(1, instance.ProviderID()),
		message(2, number(1, 2), message(2, text(1, "CreateFailed"), text(2, instance.Failure.Message), number(3, 1)))))
	placeholderNode := message(1, text(1, instance.ProviderID()), text(2, instance.ProviderID()))
	call("NodeGroupForNode", placeholderNode, codes.OK, groupField)
	call("NodeGroupForNode", message(1, text(1, "gce://elsewhere"), text(2, instance.Name)), codes.OK)
	call("NodeGroupDeleteNodes", slices.Concat(placeholderNode, text(2, "g")), codes.OK)
	call("NodeGroupTargetSize", id, codes.OK)

	// With 1.33's old duration and time fields, which must not make the request malformed.
	call("NodeGroupGetOptions", slices.Concat(id, message(2, message(3, number(1, 600e9)))), codes.Unimplemented)
	call("PricingNodePrice", slices.Concat(placeholderNode, message(2, number(1, 1))), codes.Unimplemented)
	call("PricingPodPrice", message(1), codes.Unimplemented)
	call("Cleanup", nil, codes.OK)
	call("Refresh", nil, codes.OK)
}
