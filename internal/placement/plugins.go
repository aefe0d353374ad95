package placement

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumerestrictions"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumezone"
)

// background is the plugins' context. They read only memory, so there is nothing to cancel.
var background = context.Background()

// filterPlugin is a scheduler plugin with both a PreFilter and a Filter step.
type filterPlugin interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
}

// plugins holds kube-scheduler's filter plugins, set up to read one Cluster.
type plugins struct {
	ports, affinity, spread                                  filterPlugin
	volumeBinding, volumeZone, volumeRestrictions, csiLimits filterPlugin

	handle *handle
	// podInfos and nodeInfos cache the results of podInfo and emptyNodeInfo.
	podInfos  map[podInfoKey]fwk.PodInfo
	nodeInfos map[*Node]*framework.NodeInfo
}

// newPlugins creates the filter plugins, with in-memory stores in place of an API server.
func newPlugins(c *constraints) *plugins {
	// The factory is never started. Objects are added to its stores directly.
	h := &handle{constraints: c, informers: informers.NewSharedInformerFactory(nil, 0)}
	namespaces := h.informers.Core().V1().Namespaces().Informer().GetStore()
	for _, namespace := range c.cluster.objects.Namespaces {
		_ = namespaces.Add(namespace) // fails only for an object without metadata
	}
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	features.EnableStorageCapacityScoring = false
	features.EnableTaintTolerationComparisonOperators = true
	spreadArgs := &config.PodTopologySpreadArgs{DefaultingType: config.ListDefaulting}
	return &plugins{
		ports:              mustFilter(nodeports.New(background, nil, h, features)),
		affinity:           mustFilter(interpodaffinity.New(background, &config.InterPodAffinityArgs{}, h, features)),
		spread:             mustFilter(podtopologyspread.New(background, spreadArgs, h, features)),
		volumeBinding:      mustFilter(volumebinding.New(background, &config.VolumeBindingArgs{}, h, features)),
		volumeZone:         mustFilter(volumezone.New(background, nil, h, features)),
		volumeRestrictions: mustFilter(volumerestrictions.New(background, nil, h, features)),
		csiLimits:          mustFilter(nodevolumelimits.NewCSI(background, nil, h, features)),
		handle:             h,
		podInfos:           map[podInfoKey]fwk.PodInfo{},
		nodeInfos:          map[*Node]*framework.NodeInfo{},
	}
}

// mustFilter converts the result of a plugin's constructor. It panics on an error, which only the fixed arguments in
// newPlugins could cause.
func mustFilter(plugin fwk.Plugin, err error) filterPlugin {
	if err != nil {
		panic(fmt.Sprintf("cannot set up a scheduler plugin: %v", err))
	}
	return plugin.(filterPlugin)
}

// rejection returns a plugin's status if it rejects the pod or is an error, and nil for success or skip.
func rejection(status *fwk.Status) *fwk.Status {
	if status.IsSuccess() || status.IsSkip() {
		return nil
	}
	return status
}

// podInfoKey is equal for pods that the topology plugins cannot tell apart.
type podInfoKey struct {
	namespace   string
	spec        *Spec
	labels      *labels.Set
	terminating bool
}

// podInfo returns a pod's cached PodInfo for the topology plugins. It has no volumes, so that replicas can share it.
func (p *plugins) podInfo(pod *Pod) fwk.PodInfo {
	key := podInfoKey{pod.Namespace, pod.Spec, pod.labels, pod.Terminating}
	if p.podInfos[key] == nil {
		// As in the scheduler, a term that does not parse matches no pod.
		p.podInfos[key], _ = framework.NewPodInfo(pod.object())
	}
	return p.podInfos[key]
}

// emptyNodeInfo returns a node's cached NodeInfo, without any pods. The caller must not change it.
func (p *plugins) emptyNodeInfo(node *Node) *framework.NodeInfo {
	info := p.nodeInfos[node]
	if info == nil {
		info = &framework.NodeInfo{}
		info.SetNode(node.namedObject())
		p.nodeInfos[node] = info
	}
	return info
}

// nodeInfosWith returns the pods' nodes, each with only those pods.
func (p *plugins) nodeInfosWith(pods []boundPod) []fwk.NodeInfo {
	var infos []fwk.NodeInfo
	byNode := make(map[*Node]*framework.NodeInfo, len(pods))
	for _, bound := range pods {
		info := byNode[bound.node]
		if info == nil {
			info = new(*p.emptyNodeInfo(bound.node))
			byNode[bound.node] = info
			infos = append(infos, info)
		}
		info.Pods = append(info.Pods, p.podInfo(bound.pod))
		if bound.pod.Spec.hasAntiAffinity {
			info.PodsWithRequiredAntiAffinity = append(info.PodsWithRequiredAntiAffinity, p.podInfo(bound.pod))
		}
	}
	return infos
}

// handle implements the parts of the scheduler framework that the filter plugins call. The embedded interfaces are nil:
// they only supply the remaining methods, which the plugins never call.
type handle struct {
	fwk.Handle
	fwk.SharedLister
	fwk.NodeInfoLister

	constraints *constraints
	informers   informers.SharedInformerFactory
	// nodes holds what the PreFilter call in progress may see.
	nodes []fwk.NodeInfo
}

func (h *handle) ClientSet() kubernetes.Interface                        { return nil }
func (h *handle) SharedInformerFactory() informers.SharedInformerFactory { return h.informers }
func (h *handle) SnapshotSharedLister() fwk.SharedLister                 { return h }
func (h *handle) NodeInfos() fwk.NodeInfoLister                          { return h }
func (h *handle) StorageInfos() fwk.StorageInfoLister                    { return h.constraints.storage }
func (h *handle) Parallelizer() fwk.Parallelizer                         { return h }

func (h *handle) SharedCSIManager() fwk.CSIManager {
	return nodevolumelimits.NewCSIManager(h.informers.Storage().V1().CSINodes().Lister())
}

func (h *handle) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) { return h.nodes, nil }

// Until implements fwk.Parallelizer with a simple loop, because the lists are too short to benefit from goroutines.
func (h *handle) Until(_ context.Context, pieces int, work workqueue.DoWorkPieceFunc, _ string) {
	for i := range pieces {
		work(i)
	}
}

// preFilter runs a plugin's PreFilter as if the cluster had only the given nodes.
func (p *plugins) preFilter(
	plugin filterPlugin, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo,
) *fwk.Status {
	p.handle.nodes = nodes
	_, status := plugin.PreFilter(background, state, pod, nodes)
	return status
}

// portsTaken is what the plugin NodePorts answers for a node on which a host port is in use.
var portsTaken = fwk.NewStatus(fwk.Unschedulable, nodeports.ErrReason)
