package driver

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// view reads the input of one scan: the objects from the cache, and the node groups from the provider.
func (d *Driver) view(ctx context.Context) (*autoscaler.View, error) {
	view, devices := &autoscaler.View{}, dra.Objects{AllClaims: true, AllSlices: true}
	err := errors.Join(
		list(ctx, d.Client, &corev1.NodeList{}, &view.Nodes),
		list(ctx, d.Client, &corev1.PodList{}, &view.Pods),
		list(ctx, d.Client, &corev1.NamespaceList{}, &view.Namespaces),
		list(ctx, d.Client, &appsv1.DaemonSetList{}, &view.DaemonSets),
		list(ctx, d.Client, &corev1.PersistentVolumeClaimList{}, &view.Claims),
		list(ctx, d.Client, &corev1.PersistentVolumeList{}, &view.Volumes),
		list(ctx, d.Client, &storagev1.StorageClassList{}, &view.StorageClasses),
		list(ctx, d.Client, &storagev1.CSINodeList{}, &view.CSINodes),
		list(ctx, d.Client, &resourceapi.DeviceClassList{}, &devices.DeviceClasses),
		list(ctx, d.Client, &resourceapi.ResourceClaimList{}, &devices.Claims),
		list(ctx, d.Client, &resourceapi.ResourceClaimTemplateList{}, &devices.Templates),
		list(ctx, d.Client, &resourceapi.ResourceSliceList{}, &devices.Slices),
	)
	if err != nil {
		return nil, err
	}
	view.Devices = dra.NewIndex(devices, nil)
	listed, err := d.Provider.NodeGroups(ctx, &pb.NodeGroupsRequest{})
	if err != nil {
		return nil, err
	}
	for _, message := range listed.GetNodeGroups() {
		group, err := d.group(ctx, message)
		if err != nil {
			return nil, fmt.Errorf("group %s: %w", message.GetId(), err)
		}
		view.Groups = append(view.Groups, group)
	}
	return view, nil
}

// list stores all objects of a kind in into. They may be the cache's own, and must not be changed.
func list[T runtime.Object](ctx context.Context, cache client.Reader, empty client.ObjectList, into *[]T) (err error) {
	*into, err = framework.List[T](ctx, cache, empty)
	return err
}

// group reads a node group's instances and template. It leaves out the instances that are being deleted.
func (d *Driver) group(ctx context.Context, message *pb.NodeGroup) (autoscaler.Group, error) {
	group := autoscaler.Group{Name: message.GetId(), MinSize: int(message.GetMinSize())}
	group.MaxSize = func() int { return int(message.GetMaxSize()) }
	nodes, err := d.Provider.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: group.Name})
	if err != nil {
		return group, err
	}
	for _, instance := range nodes.GetInstances() {
		if status := instance.GetStatus(); status.GetInstanceState() != pb.InstanceStatus_instanceDeleting {
			failed := status.GetErrorInfo() != nil
			group.Instances = append(group.Instances, autoscaler.Instance{ProviderID: instance.GetId(), Failed: failed})
		}
	}
	group.Template, err = d.template(ctx, group.Name)
	return group, err
}

// template returns a group's template node, which it fetches from the provider only once.
func (d *Driver) template(ctx context.Context, group string) (*corev1.Node, error) {
	if known := d.templates[group]; known != nil {
		return known, nil
	}
	response, err := d.Provider.NodeGroupTemplateNodeInfo(ctx, &pb.NodeGroupTemplateNodeInfoRequest{Id: group})
	if err != nil {
		return nil, err
	}
	node := &corev1.Node{}
	if err := node.Unmarshal(response.GetNodeBytes()); err != nil {
		return nil, err
	}
	d.templates[group] = node
	return node, nil
}
