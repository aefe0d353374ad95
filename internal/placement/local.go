package placement

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// filterLocal runs the plugins that read only the node and its own pods.
func (s *Simulation) filterLocal(pod *PendingPod, node *nodeState) *fwk.Status {
	if status := s.filterClass(pod, node); status != nil {
		return status
	}
	return s.filterVolumes(pod, node)
}

// filterClass runs those that give the same answer for every pod of a class.
func (s *Simulation) filterClass(pod *PendingPod, node *nodeState) *fwk.Status {
	if status := s.filterPorts(pod, node); status != nil {
		return status
	}
	return s.filterDevices(pod, node)
}

func (s *Simulation) filterPorts(pod *PendingPod, node *nodeState) *fwk.Status {
	if !pod.Spec.hasHostPorts {
		return nil
	}
	p := s.cluster.constraints.plugins
	if pod.class.ports == nil {
		pod.class.ports = framework.NewCycleState()
		p.preFilter(p.ports, pod.class.ports, pod.Spec.Pod, nil) // succeeds for any pod that has ports
	}
	return rejection(p.ports.Filter(background, pod.class.ports, pod.Spec.Pod, s.infoOf(node)))
}

// infoOf is a node with those of its pods that have host ports or volumes.
func (s *Simulation) infoOf(node *nodeState) fwk.NodeInfo {
	if node.info != nil {
		return node.info
	}
	c := s.cluster.constraints
	info := *c.plugins.emptyNodeInfo(node.Node)
	info.UsedPorts = fwk.HostPortInfo{}
	for _, pod := range slices.Concat(node.Pods.All(), node.placed) {
		if pod.Spec.hasHostPorts {
			for _, port := range schedulerutil.GetHostPorts(pod.Spec.Pod) {
				info.UsedPorts.Add(port.HostIP, string(port.Protocol), port.HostPort)
			}
		}
		if len(pod.volumes) > 0 {
			info.Pods = append(info.Pods, &framework.PodInfo{Pod: c.storage.load(pod)})
		}
	}
	node.info = &info
	return node.info
}

// volumeState is what the volume plugins have found out about one pod.
type volumeState struct {
	cycle fwk.CycleState
	// failure keeps the pod off every node.
	failure *fwk.Status
	// byLabels holds the plugins that read a node's labels, and byPods those that read its pods.
	byLabels, byPods []filterPlugin
	// onNewNodes remembers the verdict of byLabels, by a template's signature.
	onNewNodes map[string]*fwk.Status
}

func (c *constraints) volumesOf(pod *PendingPod) *volumeState {
	if pod.volumeState != nil {
		return pod.volumeState
	}
	state := &volumeState{cycle: framework.NewCycleState(), onNewNodes: map[string]*fwk.Status{}}
	prepare := func(plugins ...filterPlugin) (needed []filterPlugin) {
		for _, plugin := range plugins {
			status := c.plugins.preFilter(plugin, state.cycle, c.storage.load(pod.Pod), nil)
			if status.IsSuccess() {
				needed = append(needed, plugin)
			} else if state.failure == nil {
				state.failure = rejection(status)
			}
		}
		return needed
	}
	state.byLabels = prepare(c.plugins.volumeBinding, c.plugins.volumeZone)
	state.byPods = prepare(c.plugins.volumeRestrictions, c.plugins.csiLimits)
	pod.volumeState = state
	return state
}

// ClaimError says why a pod's volumes or resource claims keep it off every node, if they do.
func (c *Cluster) ClaimError(pod *PendingPod) string {
	switch {
	case pod.IsPlain():
		return ""
	case pod.class.devices != nil && pod.class.devices.failure != "":
		return pod.class.devices.failure
	case len(pod.volumes) == 0:
		return ""
	}
	return c.constraints.volumesOf(pod).failure.Message()
}

func (s *Simulation) filterVolumes(pod *PendingPod, node *nodeState) *fwk.Status {
	if len(pod.volumes) == 0 {
		return nil
	}
	c := s.cluster.constraints
	state := c.volumesOf(pod)
	if state.failure != nil {
		return state.failure
	}
	if status := c.filterVolumeTopology(pod, node.Node); status != nil {
		return status
	}
	for _, plugin := range state.byPods {
		if plugin == c.plugins.csiLimits && !c.storage.loadLimits(node.Node) {
			continue
		}
		status := rejection(plugin.Filter(background, state.cycle, c.storage.load(pod.Pod), s.infoOf(node)))
		if status != nil {
			return status
		}
	}
	return nil
}

func (c *constraints) filterVolumeTopology(pod *PendingPod, node *Node) (status *fwk.Status) {
	state := pod.volumeState
	// Copies of a template are alike, unless a claim waits for one of them by name.
	signature, isNew := c.signatures[node]
	if !isNew && node.template != nil && !c.storage.selectedNodes.Has(node.name) {
		signature, isNew = c.signatures[node.template]
	}
	if known, found := state.onNewNodes[signature]; isNew && found {
		return known
	}
	info := c.plugins.emptyNodeInfo(node)
	for _, plugin := range state.byLabels {
		status = rejection(plugin.Filter(background, state.cycle, c.storage.load(pod.Pod), info))
		if status != nil {
			break
		}
	}
	if isNew {
		state.onNewNodes[signature] = status
	}
	return status
}
