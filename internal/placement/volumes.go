package placement

import (
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// volumeState holds the volume plugins' PreFilter results for one pod.
type volumeState struct {
	cycle fwk.CycleState
	// failure is set if a PreFilter rejected the pod, which can then run on no node.
	failure *fwk.Status
	// byLabels and byPods hold the plugins that did not skip the pod: those that read a node's labels, and those that
	// read its pods.
	byLabels, byPods []filterPlugin
	// onNewNodes caches the verdict of the byLabels plugins for new nodes, by their template's signature.
	onNewNodes map[string]*fwk.Status
}

// volumesOf runs the volume plugins' PreFilter for a pod, and caches the result in the pod.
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

// filterVolumes rejects a node that cannot reach or attach the pod's volumes, or where they conflict with another
// pod's.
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
		if plugin == c.plugins.csiLimits && !c.storage.registerCSINodeIfLimited(node.Node) {
			continue
		}
		status := rejection(plugin.Filter(background, state.cycle, c.storage.load(pod.Pod), s.infoOf(node)))
		if status != nil {
			return status
		}
	}
	return nil
}

// filterVolumeTopology rejects a node whose labels do not suit the pod's volumes, such as one in another zone.
// volumesOf must have been called for the pod.
func (c *constraints) filterVolumeTopology(pod *PendingPod, node *Node) (status *fwk.Status) {
	state := pod.volumeState
	// Copies of a template share its verdict, unless the scheduler has selected one of them by name for a claim.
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
